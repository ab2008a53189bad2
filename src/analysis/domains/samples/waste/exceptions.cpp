// C++ exceptions are thrown so often that unwinding the stack takes much of the time.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

constexpr uint8_t kUnwinds = 1;

uint8_t mark_unwinding(SeenStack stack) {
  const auto throws = [](const SeenFrame& frame) {
    return starts_with_any(
        frame.function, {"__cxa_throw", "__cxa_rethrow", "_Unwind_Resume", "_Unwind_RaiseException",
                         "__cxa_allocate_exception", "__cxa_end_catch"});
  };
  return std::ranges::any_of(stack, throws) ? kUnwinds : 0;
}

uint8_t unwinding_part(const Sight& sight) {
  return sight.is_on_core() && sight.call == nullptr && sight.is_marked(kUnwinds) ? 1 : 0;
}

void explain_unwinding(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "throwing exceptions takes " + amount_text(found);
  finding.advice = "Test for the common case first, or return a value that tells of it.";
}

}  // namespace

extern const WasteKind kExceptionWaste = {
    {.name = "exceptions", .least_share = 0.1, .explain = explain_unwinding},
    mark_unwinding,
    unwinding_part};

}  // namespace lagline::analysis

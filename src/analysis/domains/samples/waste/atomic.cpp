// Atomic updates take much of the time, as they do when threads pass one variable between cores.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

constexpr uint8_t kInLibraryOfLocks = 1;

/// Those belong to a lock, or to the way in which a runtime waits.
uint8_t mark_atomic(SeenStack stack) {
  return stack.empty() || stack.back().is_libc() || is_thread_runtime(stack.back().module) ||
                 stack.back().module == kOwnModule
             ? kInLibraryOfLocks
             : 0;
}

uint8_t atomic_part(const Sight& sight) {
  return sight.state == SampleState::running && sight.call == nullptr &&
                 sight.has(SampleFlag::kAfterAtomic) && !sight.is_marked(kInLibraryOfLocks)
             ? 1
             : 0;
}

void explain_atomic(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "atomic updates take " + amount_text(found);
  finding.advice =
      "Let each thread update a plain variable of its own, and combine them at the end, as "
      "OpenMP's reduction does. Pass a shared_ptr by reference.";
}

}  // namespace

extern const WasteKind kAtomicWaste = {
    {.name = "atomic", .least_share = 0.2, .explain = explain_atomic}, mark_atomic, atomic_part};

}  // namespace lagline::analysis

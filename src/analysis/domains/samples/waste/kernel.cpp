// System calls that are neither I/O nor about memory or locks take much of the time.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

void explain_kernel(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "system calls take " + amount_text(found);
  if (const auto calls = sum_by(found.held, library_call); !calls.empty()) {
    finding.evidence += fmt::format(", {} of it in {}",
                                    percent_text(calls[0].second / finding.lost_s), calls[0].first);
  }
  finding.advice = "Make this call less often: keep its answer, or do more with each.";
}

}  // namespace

extern const WasteKind kKernelWaste = {
    {.name = "kernel", .least_share = 0.2, .explain = explain_kernel},
    nullptr,
    [](const Sight& sight) -> uint8_t {
      return sight.is_on_core() && sight.call == nullptr && sight.has(SampleFlag::kAtSystemCall)
                 ? 1
                 : 0;
    }};

}  // namespace lagline::analysis

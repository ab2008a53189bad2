// Python's garbage collector is at work.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// The last collections, as the interpreter ends, have no frame of Python's above them.
uint8_t mark_python(SeenStack stack) { return std::ranges::any_of(stack, &SeenFrame::is_python); }

void explain_gc(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "Python's garbage collector runs for " + amount_text(found);
  if (finding.is_in_turn) {
    finding.evidence += "; ranks pause in turn, and all wait for each pause";
    finding.advice =
        "Call gc.disable(), and gc.collect() on all ranks in the same step now and then. Memory "
        "grows in between.";
    return;
  }
  finding.advice =
      "Call gc.freeze() once long-lived data is built, and collect less often: "
      "gc.set_threshold(100_000), and no gc.collect() in the loop. Memory may grow.";
}

}  // namespace

extern const WasteKind kGcWaste = {
    {.name = "gc", .cause = Cause::gc, .explain = explain_gc},
    mark_python,
    [](const Sight& sight) -> uint8_t {
      return sight.has(SampleFlag::kCollecting) && sight.is_on_core() ? sight.marks : 0;
    }};

}  // namespace lagline::analysis

// A thread sleeps on a timer while nothing else of the job works.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

void explain_timer(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence =
      fmt::format("the job stands still for {}, while {} sleeps on a timer", amount_text(found),
                  finding.is_in_turn ? "one rank after another" : "this code");
  finding.advice =
      "Take the sleep out. If it polls for something, wait for that itself: a condition, a queue, "
      "a child's end or a blocking receive.";
}

}  // namespace

extern const WasteKind kSleepWaste = {
    {.name = "sleep", .cause = Cause::blocked, .explain = explain_timer},
    nullptr,
    [](const Sight& sight) -> uint8_t {
      return sight.state == SampleState::timer && sight.call == nullptr ? 1 : 0;
    }};

}  // namespace lagline::analysis

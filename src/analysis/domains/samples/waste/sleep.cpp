// A thread sleeps on a timer while nothing else of the job works.
#include <set>

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// A wait with a time limit that takes the same time again and again has run into that limit.
void add_expired_waits(SampledProcess& process, uint8_t kind, const Result& result) {
  constexpr uint64_t kFewestWaits = 8;
  constexpr double kMostDeviation = 0.25;
  std::set<uint64_t> expiring;
  for (const Site& site : result.sites) {
    if (site.domain == Domain::thread && contains_any(site.name, {"timed", "clock"}) &&
        site.calls.count >= kFewestWaits &&
        site.calls.relative_deviation().value_or(1) <= kMostDeviation) {
      expiring.insert(site.key);
    }
  }
  for (KeptSample& sample : process.samples) {
    if (sample.waste != 0 || !sample.in_call || !is_asleep(sample.state) ||
        !expiring.contains(process.source.calls[sample.call].site)) {
      continue;
    }
    sample.state = SampleState::timer;
    sample.waste = kind;
  }
}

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
    {.name = "sleep",
     .cause = Cause::blocked,
     .settle = add_expired_waits,
     .explain = explain_timer},
    nullptr,
    [](const Sight& sight) -> uint8_t {
      return sight.state == SampleState::timer && sight.call == nullptr ? 1 : 0;
    }};

}  // namespace lagline::analysis

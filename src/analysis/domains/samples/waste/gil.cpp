// A thread waits for Python's interpreter lock.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

void explain_gil(const WasteCase& found, Finding& finding) {
  const std::vector<Held> holders =
      meanwhile(found, samples_where(found, [](const Held& each) {
                  return (each.sample.flags & SampleFlag::kHoldsGil) != 0;
                }));
  const Where waiter = place_of(found.held);
  finding.where = holders.empty() ? waiter : place_of(holders);
  finding.evidence = fmt::format("{} waits {} for Python's interpreter lock",
                                 waiter.function.empty() ? "a thread" : waiter.function,
                                 seconds_text(found.unbounded_s));
  const auto threads =
      sum_by(holders, [](const Held& each) { return std::to_string(each.sample.thread); });
  if (!threads.empty()) {
    finding.evidence += threads[0].second >= 0.8 * weight_of(holders)
                            ? fmt::format(", which thread {} holds in this code", threads[0].first)
                            : ", which the threads hold in turn in this code";
  }
  finding.advice =
      "Run this code in a process of its own (multiprocessing, ProcessPoolExecutor), or in a "
      "library that lets go of the lock.";
}

}  // namespace

extern const WasteKind kGilWaste = {
    {.name = "gil", .needs_cores = true, .cause = Cause::gil, .explain = explain_gil},
    nullptr,
    [](const Sight& sight) -> uint8_t { return sight.has(SampleFlag::kAwaitsGil) ? 1 : 0; }};

}  // namespace lagline::analysis

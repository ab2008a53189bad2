// The program had more to do, or else nothing shows why it was slower.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/counters.h"

namespace lagline::analysis {
namespace {

/// A class holds a range of counts, so work can grow within it.
Testimony hear_instructions(const Track& track, const std::vector<Look>& looks) {
  const LaneCounters counters(track.lane, looks);
  const double usual = counters.usual(&Counted::instructions);
  if (usual <= 0) return {};
  return counters.testify("", [&](size_t bin) {
    return counters.spins(bin) ? 0
                               : counters[bin].instructions / usual - counters.known_work_s(bin);
  });
}

Explanation explain_more_work(const Seen& seen) {
  // Without larger calls or more instructions, nothing clears the machine.
  const bool is_shown = seen.activity.excess_s.of(Cause::more_work) > seen.excess_s / 2 ||
                        seen.activity.sized_s - seen.activity.measured_s > seen.excess_s / 3;
  return {fmt::format("this code took {} longer; {}",
                      percent_text(ratio(seen.total_s, seen.work_s)), seen.sign),
          is_shown ? "This is the program's own work: the machine is not at fault."
                   : "This is most likely the program's own work. A neighbour that takes memory "
                     "bandwidth would look the same."};
}

Explanation explain_nothing(const Seen& seen) {
  return {seen.longer_text() + ", and no witness saw why",
          "Check whether this code had more to do, or a neighbour took memory bandwidth."};
}

/// With no witness to lean on, the change must be clear and last.
constexpr CauseRule unwitnessed(Explanation (*explain)(const Seen&), CauseWitness witness = {}) {
  return {.least_rate = 0.12,
          .least_s = 0.45,
          .least_deviations = 3,
          .may_be_own = true,
          .witnesses = {witness},
          .explain = explain};
}

}  // namespace

extern const CauseRule kMoreWork =
    unwitnessed(explain_more_work, {CauseWitness::Turn::counted, hear_instructions});
extern const CauseRule kUnexplained = unwitnessed(explain_nothing);

}  // namespace lagline::analysis

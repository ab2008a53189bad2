// The thread slept, or was stopped, for longer than this code usually does.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

Explanation explain_sleep(const Seen& seen) {
  return {fmt::format("asleep or stopped for {} more than this code usually is",
                      seconds_text(seen.excess_s)),
          "Look for a lock, a sleep, a stop signal or unrecorded I/O in this code."};
}

}  // namespace

extern const CauseRule kBlocked = {.marked = Marked::off_core,
                                   .is_timed = true,
                                   .interrupts = true,
                                   .may_be_own = true,
                                   .explain = explain_sleep};

}  // namespace lagline::analysis

// File calls of the same size took longer.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// A trifle, such as the open before a checkpoint, does not show that the disk has recovered.
double io_stake_s(const Bin& bin, double excess_s, double bin_s) {
  const double io_s = bin.usual_io_s + excess_s;
  return io_s >= 0.01 * bin_s ? io_s : 0;
}

Explanation explain_io(const Seen& seen) {
  const double usual_s = seen.activity.usual_io_s;
  return {fmt::format("I/O that usually takes {} took {}", seconds_text(usual_s),
                      seconds_text(usual_s + seen.excess_s)),
          "Look for other users of the file system, or write to a local disk."};
}

}  // namespace

extern const CauseRule kSlowIo = {.least_rate = 0.5,
                                  .stake_s = io_stake_s,
                                  .marked = Marked::io,
                                  .is_timed = true,
                                  .explain = explain_io};

}  // namespace lagline::analysis

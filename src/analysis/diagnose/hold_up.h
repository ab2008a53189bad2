// What one member's delay costs a group that shares some work: the threads of a rank, or the ranks
// of a job.
#pragma once

#include <vector>

namespace lagline::analysis {

/// Another member, while the culprit was slow and afterwards.
struct Fellow {
  /// Beyond what it usually waits.
  double waited_s = 0;
  /// What it lost itself meanwhile. It had that much less to wait for.
  double own_s = 0;
};

/// How much of the delay the fellow would have waited out, had it lost nothing itself.
double felt_s(const Fellow& fellow, double delay_s);

struct HoldUp {
  /// What the culprit lost beyond its slack.
  double delay_s = 0;
  /// What the group loses even if the others take over its work at once.
  double shared_s = 0;
  /// Those that share the work, the culprit included.
  double members = 1;
  /// By `felt_s`, for some or all of the others.
  std::vector<float> felt_s;

  /// The group's members all take the same time, so it loses what they lose in the mean.
  double lost_s() const;
};

}  // namespace lagline::analysis

#include "analysis/diagnose/hold_up.h"

#include "analysis/base/statistics.h"

namespace lagline::analysis {

double felt_s(const Fellow& fellow, double delay_s) {
  // One that is as slow as the culprit shows nothing, and is then taken to keep step with it.
  constexpr double kDoubt = 0.1;
  const double own_s = std::clamp(fellow.own_s, 0.0, std::max(0.0, delay_s));
  return delay_s * ratio(fellow.waited_s + kDoubt * own_s, delay_s - (1 - kDoubt) * own_s);
}

double HoldUp::lost_s() const {
  // Waiting is sooner missed than made up, but the most of many would be their noise.
  constexpr double kUpperQuartile = 0.75;
  if (felt_s.empty()) return delay_s;
  const double waited_s = std::max(0.0, quantile(felt_s, kUpperQuartile));
  const double mean_s = shared_s + waited_s * std::max(0.0, 1 - 1 / members);
  return std::max(shared_s, std::min(delay_s, std::max(mean_s, waited_s)));
}

}  // namespace lagline::analysis

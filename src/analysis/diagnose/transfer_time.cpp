#include "analysis/diagnose/transfer_time.h"

#include <numeric>

namespace lagline::analysis {
namespace {

/// Takes out what the dependency has more in these windows than in the others, and returns it.
double take_dependency(const std::vector<bool>& is_slow, double least_s, Waiting& waiting) {
  const auto delay = std::ranges::find(waiting.delays, Delay::Kind::dependency, &Delay::kind);
  if (delay == waiting.delays.end()) return 0;
  const double slow = std::ranges::count(is_slow, true);
  const double within_s =
      std::inner_product(is_slow.begin(), is_slow.end(), delay->by_window.begin(), 0.0);
  const double taken_s = within_s - slow * ratio(delay->shared_s - within_s, is_slow.size() - slow);
  if (taken_s <= 0) return 0;
  *delay = delay->scaled(1 - taken_s / delay->shared_s);
  if (taken_s > delay->shared_s) delay->stretch.reset();
  if (delay->lost_s < least_s) {
    waiting.minor_s += delay->shared_s;
    waiting.delays.erase(delay);
  }
  return taken_s;
}

/// By bin.
std::vector<double> untimed_transfers_s(const Workers& workers, const Path& path) {
  constexpr double kLeastShareOfBin = 0.25;
  const Axis& bins = workers.bins;
  std::vector<double> times_s(bins.count);
  for (const PathPoint& point : path.points) {
    if (!point.is_transfer || point.is_io) continue;
    bins.spread(point.time_s, point.time_s + point.length_s,
                [&](size_t bin, double share) { times_s[bin] += share * point.net_s(); });
  }
  for (size_t bin = 0; bin < bins.count; ++bin) {
    const double time_s = std::min<double>(times_s[bin], workers.untimed_wait_s[bin]);
    times_s[bin] = time_s >= kLeastShareOfBin * bins.width_s ? time_s : 0;
  }
  return times_s;
}

}  // namespace

Waiting held_against_samples(Waiting waiting, const Workers& workers, const Path& path,
                             const Axis& windows, const std::vector<Episode>& episodes,
                             double least_s) {
  if (workers.kind != Workers::Kind::ranks) return waiting;
  std::vector<bool> is_slow(windows.count);
  const auto mark = [&](size_t window, double) { is_slow[window] = true; };
  double of_links_s = 0, untimed_s = 0;
  for (const Episode& episode : episodes) {
    if (episode.lead().cause != Cause::network) continue;
    of_links_s += episode.lost_s;
    windows.spread(episode.lead().start_s, episode.lead().end_s, mark);
  }
  const std::vector<double> times_s = untimed_transfers_s(workers, path);
  for (size_t bin = 0; bin < times_s.size(); ++bin) {
    if (times_s[bin] <= 0) continue;
    untimed_s += times_s[bin];
    windows.spread(workers.bins.start_s(bin), workers.bins.start_s(bin + 1), mark);
  }
  const double dependency_s = take_dependency(is_slow, least_s, waiting);
  untimed_s = std::min(untimed_s, std::max(0.0, waiting.transfer_s - waiting.io_s));
  const double moved_s = dependency_s * ratio(of_links_s, of_links_s + untimed_s) - untimed_s;
  waiting.transfer_s += moved_s;
  waiting.unexplained_s += dependency_s - moved_s;
  return waiting;
}

}  // namespace lagline::analysis

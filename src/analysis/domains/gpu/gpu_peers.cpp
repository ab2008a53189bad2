#include "analysis/domains/gpu/gpu_peers.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"

namespace lagline::analysis {
namespace {

constexpr double kLeastGpuSlowdown = 0.1;
constexpr double kLeastGpuCostShare = 0.02;

struct GpuLag {
  const GpuUse* use = nullptr;
  double peers_s = 0;
  double excess_s = 0;
};

using GpuPeerLevels = std::unordered_map<uint64_t, std::vector<float>>;

GpuLag lag_behind_peers(const GpuUse& use, const GpuPeerLevels& levels) {
  GpuLag lag{&use};
  for (const GpuPace& pace : use.paces) {
    const std::vector<float>& all = levels.at(pace.key);
    if (all.size() < 2) continue;
    // The lower median, so that of two peers the quicker one is the reference.
    const double peers_s = all[(all.size() - 1) / 2];
    lag.peers_s += pace.count * peers_s;
    lag.excess_s += pace.count * (pace.quiet_s - peers_s);
  }
  return lag;
}

/// The job lost no more than some other rank waited.
double most_waiting_s(const Result& result, const std::set<int>& slow, int step) {
  double most_s = 0;
  for (const Rank& rank : result.ranks) {
    if (rank.step != step || slow.contains(rank.rank)) continue;
    most_s = std::max(most_s, rank.time.communication_s);
  }
  for (const GpuUse& use : result.gpu.devices) {
    if (use.step == step && !slow.contains(use.rank))
      most_s = std::max(most_s, use.communication_s);
  }
  return most_s;
}

}  // namespace

void find_slow_gpus(Result& result) {
  GpuPeerLevels levels;
  for (const GpuUse& use : result.gpu.devices) {
    for (const GpuPace& pace : use.paces) levels[pace.key].push_back(pace.quiet_s);
  }
  for (auto& [key, values] : levels) std::ranges::sort(values);

  // Ranks that take turns on one GPU stretch each other's kernels.
  std::map<std::pair<int, std::string_view>, int> users;
  for (const GpuUse& use : result.gpu.devices) ++users[{use.step, use.uuid}];
  std::set<int> slow;
  GpuLag worst;
  for (const GpuUse& use : result.gpu.devices) {
    if (!use.uuid.empty() && users.size() == 1) break;
    const GpuLag lag = lag_behind_peers(use, levels);
    if (lag.excess_s <= kLeastGpuSlowdown * std::max(lag.peers_s, use.busy_s / 2)) continue;
    slow.insert(use.rank);
    if (lag.excess_s > worst.excess_s) worst = lag;
  }
  if (worst.use == nullptr) return;
  const GpuUse& use = *worst.use;
  Finding finding{.kind = "slow-gpu",
                  .ranks = {slow.begin(), slow.end()},
                  .lost_s = std::min(worst.excess_s, most_waiting_s(result, slow, use.step)),
                  .step = use.step,
                  .is_of_device = true};
  if (finding.lost_s < kLeastGpuCostShare * result.wall_s) return;
  finding.evidence =
      fmt::format("the same kernels take {} longer on GPU {} of rank {} than on its peers'",
                  percent_text(ratio(worst.excess_s, worst.peers_s)), use.device, use.rank);
  if (use.throttled_share > 0.5) {
    finding.evidence += "; it was throttled for most of the run";
    finding.advice = "Check the GPU's cooling and power limit.";
  } else if (use.shared_share > 0.5) {
    finding.evidence += "; other processes were on it for most of the run";
    finding.advice = "Give the rank its GPU alone.";
  } else {
    finding.advice = "Check whether its kernels get more work, or try another GPU.";
  }
  result.findings.push_back(std::move(finding));
}

}  // namespace lagline::analysis

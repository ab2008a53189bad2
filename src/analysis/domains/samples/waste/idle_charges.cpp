#include "analysis/domains/samples/waste/idle_charges.h"

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {

std::vector<GpuIdleCharge> charge_gpu_idle_time(const Result& result) {
  constexpr size_t kMostCharges = 40;
  constexpr double kNotableOffCore = 0.02;
  const std::vector<WasteRule> rules = waste_rules();
  const CallTree& tree = result.samples.tree;
  const ActingFrames acting(tree);
  // By cause and entry.
  std::map<std::pair<std::string_view, uint32_t>, double> sums_s;
  for (const RankSamples& rank : result.samples.ranks) {
    if (std::ranges::none_of(rank.kept, [](const KeptSample& each) { return each.feeds_gpu; }))
      continue;
    for (const KeptSample& sample : settled_samples(rank, tree, result, rules).samples) {
      if (sample.thread != 0 || !sample.feeds_gpu || sample.holding_s() <= 0) continue;
      const bool is_early = result.loop && sample.time_s < result.loop->start_s;
      const std::string_view cause = sample.waste != 0 ? rules[sample.waste - 1].name
                                     : is_early        ? "start-up"
                                                       : "gpu-idle";
      const std::vector<uint32_t> nodes = acting.of(sample.node);
      const uint32_t entry = nodes.empty() ? 0 : tree.nodes()[nodes[0]].entry;
      sums_s[{cause, entry}] += sample.holding_s();
      // No sample is taken while the thread waits for a core.
      const double off_core = is_asleep(sample.state) ? 0 : rank.thread(0).wall_per_cpu - 1;
      if (off_core > kNotableOffCore) sums_s[{"preempted", entry}] += off_core * sample.holding_s();
    }
  }
  std::vector<GpuIdleCharge> charges;
  charges.reserve(sums_s.size());
  for (const auto& [key, time_s] : sums_s) {
    charges.push_back({std::string(key.first), tree.frame_of(tree.entry(key.second)), time_s});
  }
  std::ranges::stable_sort(charges, std::greater(), &GpuIdleCharge::time_s);
  // The small ones keep their cause, and lose their line.
  std::map<std::string, double> rest_s;
  for (; charges.size() > kMostCharges; charges.pop_back())
    rest_s[charges.back().cause] += charges.back().time_s;
  for (const auto& [cause, time_s] : rest_s)
    charges.push_back({cause, {std::string(kOtherFrames)}, time_s});
  return charges;
}

}  // namespace lagline::analysis

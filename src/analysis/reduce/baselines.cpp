#include "analysis/reduce/baselines.h"

#include <algorithm>
#include <cmath>

namespace lagline::analysis {
namespace {

constexpr double kLeastPower = 0.1;
constexpr double kMostPower = 2;
/// A smaller change of the probe is mostly noise.
constexpr double kLeastProbeOctaves = 0.12;

/// Whether the quiet chunks agree. That holds for work of random size once enough is averaged, and
/// for a class that a long disturbance has spread.
bool chunks_agree(const std::vector<float>& means) {
  constexpr size_t kLeastChunks = 8;
  if (means.size() < kLeastChunks) return false;
  const double low = quantile(means, 0.08);
  return quantile(means, 0.35) <= 1.1 * low || quantile(means, 0.25) <= 1.05 * low;
}

/// By how many octaves work was slower than on the quiet core, when the probe took 2^octaves ns.
double octaves_slower(double probe_octaves, CoreSpeed core) {
  constexpr double kMostOctaves = 3;
  if (probe_octaves == 0 || core.quiet_probe_ns <= 0) return 0;
  return std::clamp(core.sensitivity * (probe_octaves - std::log2(core.quiet_probe_ns)),
                    -kMostOctaves, kMostOctaves);
}

/// Gathers the durations, and says whether they agree as they are or on a core of one speed.
bool gather_durations(FragmentClass& of, CoreSpeed core) {
  constexpr double kTrustedDeviation = 0.15;
  for (const DurationsAtSpeed& part : of.by_speed) of.durations.add(part.durations, 0);
  if (of.count < kTrustedSamples || of.poll_site != 0) return false;
  if (of.durations.relative_deviation() <= kTrustedDeviation) return true;
  Histogram quiet;
  for (const DurationsAtSpeed& part : of.by_speed) {
    quiet.add(part.durations, -octaves_slower(part.probe_step / kProbeStepsPerOctave, core));
  }
  return quiet.relative_deviation() <= kTrustedDeviation;
}

/// Compares neighbouring chunks, so that a phase or another disturbance spoils only its two edges.
/// Work that changes by itself says nothing of the core.
void add_slopes(const FragmentClass& of, std::vector<Weighted>& slopes) {
  constexpr double kMostOwnOctaves = 0.2;
  const size_t first = slopes.size();
  std::vector<float> own_changes;
  for (size_t i = 2; i < of.chunks.size(); ++i) {
    const Chunk& before = of.chunks[i - 1];
    const Chunk& after = of.chunks[i];
    if (before.probed_ns <= 0 || after.probed_ns <= 0) continue;
    const double probe = after.probe_octaves() - before.probe_octaves();
    const double work =
        std::log2(after.on_core_ns / after.count * before.count / before.on_core_ns);
    if (std::abs(probe) < kLeastProbeOctaves) {
      own_changes.push_back(std::abs(work));
    } else if (work / probe > -1 && work / probe < kMostPower + 0.5) {
      // Any other change is more than a core can cause.
      slopes.push_back(
          {work / probe, std::min(before.on_core_ns, after.on_core_ns) * std::abs(probe)});
    }
  }
  if (median(std::move(own_changes)) > kMostOwnOctaves) slopes.resize(first);
}

/// A thread that is preempted uses up its slack and waits less, or does less in each fragment as
/// others take over its work. Those chunks would pass for the quiet ones.
void drop_shrunken_chunks(std::vector<Chunk>& chunks) {
  const auto is_preempted = [](const Chunk& chunk) {
    return chunk.preempted_count > 0.12 * chunk.count;
  };
  std::vector<float> calm, preempted;
  for (const Chunk& chunk : chunks) {
    const double mean_ns = (chunk.on_core_ns + chunk.blocked_ns) / chunk.count;
    (is_preempted(chunk) ? preempted : calm).push_back(mean_ns);
  }
  if (preempted.empty() || calm.size() < 4 || median(preempted) > 0.9 * quantile(calm, 0.25))
    return;
  std::erase_if(chunks, is_preempted);
}

}  // namespace

double fit_sensitivity(const std::vector<const FragmentClass*>& classes) {
  std::vector<Weighted> slopes;
  double longest_ns = 0;
  for (const FragmentClass* of : classes) {
    add_slopes(*of, slopes);
    for (const Chunk& chunk : of->chunks) longest_ns = std::max(longest_ns, chunk.on_core_ns);
  }
  // With little to go by, work slows as the probe does.
  slopes.push_back({1, longest_ns * kLeastProbeOctaves});
  return std::clamp(weighted_median(std::move(slopes)), kLeastPower, kMostPower);
}

void set_levels(FragmentClass& of, CoreSpeed core) {
  constexpr double kWorkBand = 0.1;
  constexpr double kWorkAnchor = 0.17;
  constexpr double kWaitBand = 0.5;
  constexpr uint64_t kLeastFragments = 8;
  of.trusted = gather_durations(of, core) && !of.is_cut_by_chance;
  of.by_speed = std::vector<DurationsAtSpeed>();
  if (of.chunks.size() < 8 && of.open_chunk.count > 0) of.chunks.push_back(of.open_chunk);
  // The first chunk holds the warm-up.
  if (of.chunks.size() >= 8) of.chunks.erase(of.chunks.begin());

  if (of.use == Use::compute || of.use == Use::wait) drop_shrunken_chunks(of.chunks);

  std::vector<float> on_core, on_quiet_core, blocked, whole, bytes;
  for (const Chunk& chunk : of.chunks) {
    on_core.push_back(chunk.on_core_ns / chunk.count);
    on_quiet_core.push_back(on_core.back() /
                            std::exp2(octaves_slower(chunk.probe_octaves(), core)));
    blocked.push_back(chunk.blocked_ns / chunk.count);
    whole.push_back(on_core.back() + blocked.back());
    bytes.push_back(chunk.bytes / chunk.count);
  }
  const bool recurs = of.count >= kLeastFragments && of.chunks.size() >= 4;
  of.has_blocked_level = recurs || of.trusted;
  of.usual_blocked_ns = quiet_level(blocked, kWaitBand);
  of.usual_bytes = quiet_level(bytes, kWorkBand);
  if (of.use == Use::compute) {
    // Work that is paced by a clock does not follow the core.
    const bool follows_core = chunks_agree(on_quiet_core) || !chunks_agree(on_core);
    const std::vector<float>& means = follows_core ? on_quiet_core : on_core;
    of.has_level = of.trusted || (chunks_agree(means) && !of.is_cut_by_chance);
    of.usual_ns = quiet_level(means, 0.8 * kWorkBand, kWorkAnchor);
  } else if (of.use == Use::wait || of.use == Use::io) {
    of.has_level = recurs;
    of.usual_ns = quiet_level(whole, kWaitBand);
  }
  of.chunks = std::vector<Chunk>();
}

}  // namespace lagline::analysis

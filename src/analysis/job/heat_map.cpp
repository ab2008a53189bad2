#include "analysis/job/heat_map.h"

namespace lagline::analysis {
namespace {

void add_lane(const Track& track, const Bin& bin, HeatCell& cell) {
  if (bin.span_s <= 0.05 * track.lane.bin_s) return;
  const auto share = [&](float part_s) { return std::clamp(part_s / bin.span_s, 0.0F, 1.0F); };
  // Without a baseline, only a direct witness can show a slowdown.
  const float lost_s = bin.total_excess_s() + bin.crowded_s;
  const bool known = bin.measured_s > 0.02 * bin.span_s || lost_s > 0.05 * bin.span_s;
  if (known && bin.work_s + lost_s > 0) {
    float& speed = track.lane.kind == Lane::Kind::gpu ? cell.gpu_speed : cell.speed;
    // Time lost inside a wait slowed no work, so it counts against the whole bin.
    const float in_work_s = lost_s - std::clamp(bin.stalled_wait_s, 0.0F, std::max(lost_s, 0.0F));
    const bool works = bin.work_s > 0.02 * bin.span_s && bin.work_s + in_work_s > 0;
    float own = works ? bin.work_s / (bin.work_s + in_work_s) : 1;
    if (lost_s > 0) own = std::min(own, 1 - share(lost_s));
    speed = std::fmin(speed, std::clamp(own, 0.0F, 2.0F));
  }
  if (track.lane.kind == Lane::Kind::gpu)
    cell.gpu_idle = std::fmax(cell.gpu_idle, share(bin.wait_s));
  if (track.main) cell.wait = share(bin.wait_s);
  if (track.witnessed) {
    const float asleep_s = std::max(0.0F, bin.excess_s.of(Cause::blocked));
    cell.off_core = std::fmax(cell.off_core,
                              share(bin.excess_s.of(Cause::preempted) + bin.crowded_s + asleep_s));
  }
}

}  // namespace

HeatMap heat_map_of(const std::vector<Process>& ranks, double bin_s, size_t bins) {
  HeatMap map{bin_s, bins, std::vector<HeatCell>(ranks.size() * bins, {NAN, NAN, NAN, NAN})};
  for (size_t row = 0; row < ranks.size(); ++row) {
    for (const Track& track : ranks[row].tracks) {
      for (size_t bin = track.lane.first_bin; bin < std::min(bins, track.lane.end_bin()); ++bin) {
        add_lane(track, track.lane.at(bin), map.cells[row * bins + bin]);
      }
    }
  }
  return map;
}

}  // namespace lagline::analysis

#include "analysis/reduce/lane.h"

#include <numeric>

namespace lagline::analysis {
namespace {

void keep_heavier(Mark& kept, Mark other) {
  if (other.weight > kept.weight) kept = other;
}

}  // namespace

void Witnessed::add(const Witnessed& other, float share) {
  blocked_s += share * other.blocked_s;
  paging_s += share * other.paging_s;
  steal_s += share * other.steal_s;
  throttled_s += share * other.throttled_s;
  preemptions += share * other.preemptions;
  minor_faults += share * other.minor_faults;
  growth_faults += share * other.growth_faults;
  major_faults += share * other.major_faults;
  probes += share * other.probes;
}

void Activity::add(const Activity& other, float share) {
  span_s += share * other.span_s;
  work_s += share * other.work_s;
  measured_s += share * other.measured_s;
  usual_io_s += share * other.usual_io_s;
  rare_sleep_s += share * other.rare_sleep_s;
  idle_work_s += share * other.idle_work_s;
  uneven_s += share * other.uneven_s;
  uneven_count += share * other.uneven_count;
  for (size_t cause = 0; cause < kCauses; ++cause) excess_s[cause] += share * other.excess_s[cause];
  wait_s += share * other.wait_s;
  unknown_wait_s += share * other.unknown_wait_s;
  usual_wait_s += share * other.usual_wait_s;
  stalled_wait_s += share * other.stalled_wait_s;
  waits += share * other.waits;
  crowded_s += share * other.crowded_s;
  Witnessed::add(other, share);
  probe_ns += share * other.probe_ns;
  sized_s += share * other.sized_s;
}

float Activity::total_excess_s() const {
  return std::accumulate(excess_s.begin(), excess_s.end(), 0.0F);
}

void Lane::add(double start_s, double end_s, const Activity& activity) {
  spread(start_s, end_s, [&](size_t index, double share) { bins[index].add(activity, share); });
}

void Lane::mark(double start_s, double end_s, Marked what, uint64_t place, double excess_s) {
  constexpr double kWeightsPerSecond = 1e4;
  if (!(excess_s > 0)) return;
  const size_t index = std::find(places.begin(), places.end(), place) - places.begin();
  if (index > UINT16_MAX) return;
  if (index == places.size()) places.push_back(place);
  spread(start_s, end_s, [&](size_t bin, double share) {
    const double weight = std::min<double>(excess_s * share * kWeightsPerSecond, UINT16_MAX);
    keep_heavier(bins[bin].marks[static_cast<size_t>(what)],
                 {static_cast<uint16_t>(index), static_cast<uint16_t>(weight)});
  });
}

const Bin& Lane::at(size_t bin) const {
  static const Bin kEmpty;
  return bin >= first_bin && bin < end_bin() ? bins[bin - first_bin] : kEmpty;
}

Activity Lane::sum(size_t from_bin, size_t to_bin) const {
  Activity total;
  for (size_t bin = std::max(from_bin, first_bin); bin < std::min(to_bin, end_bin()); ++bin) {
    total.add(bins[bin - first_bin]);
  }
  return total;
}

void Lane::widen(double wider_s) {
  const auto factor = static_cast<size_t>(std::llround(wider_s / bin_s));
  if (factor <= 1) return;
  const size_t first = first_bin / factor;
  std::vector<Bin> wide((end_bin() + factor - 1) / factor - first);
  for (size_t bin = first_bin; bin < end_bin(); ++bin) {
    Bin& target = wide[bin / factor - first];
    target.add(at(bin));
    for (size_t i = 0; i < target.marks.size(); ++i) {
      keep_heavier(target.marks[i], at(bin).marks[i]);
    }
  }
  bins = std::move(wide);
  first_bin = first;
  bin_s = wider_s;
}

}  // namespace lagline::analysis

#include "analysis/diagnose/rare_code.h"

#include <utility>

#include "analysis/base/statistics.h"
#include "analysis/diagnose/intruders.h"
#include "analysis/job/step.h"

namespace lagline::analysis {
namespace {

/// Processes that do not communicate need not be one program, and each may sleep as it likes.
void judge_rare_sleep(Step& step) {
  std::vector<Track*> peers;
  std::vector<float> sleeps_s;
  for (Process* process : step.processes) {
    // Rounds show what a sleep cost the others, in any code.
    if (process->exchanges.rounds || (!process->uses(Domain::mpi) && !process->uses(Domain::nccl)))
      continue;
    for (Track& track : process->tracks) {
      if (!track.main) continue;
      peers.push_back(&track);
      sleeps_s.push_back(track.lane.total().rare_sleep_s);
    }
  }
  const double peers_s = lower_median(sleeps_s);
  for (size_t i = 0; i < peers.size(); ++i) {
    if (sleeps_s[i] <= 5 * peers_s) continue;
    for (Bin& bin : peers[i]->lane.bins) {
      bin.work_s -= bin.rare_sleep_s;
      bin.excess_s.of(Cause::blocked) += std::exchange(bin.rare_sleep_s, 0);
    }
  }
}

/// By bin: the page faults that the program itself makes just then, as its busy threads show.
class SharedFaults {
 public:
  explicit SharedFaults(const Step& step) : step_(step), faults_(step.bins, -1) {}

  double at(size_t bin) {
    if (faults_[bin] < 0) faults_[bin] = typical_around(bin);
    return faults_[bin];
  }

 private:
  /// Ranks reach the same code at slightly different times.
  float typical_around(size_t bin) const {
    const auto reach = static_cast<size_t>(std::max(1.0, 0.2 / step_.bin_s));
    std::vector<float> most;
    for (const Track* track : step_.tracks) {
      const Bin& now = track->lane.at(bin);
      if (!track->witnessed || now.span_s - now.blocked_s < step_.bin_s / 4) continue;
      float faults = 0;
      for (size_t near = bin - std::min(bin, reach); near <= bin + reach; ++near) {
        faults = std::max(faults, track->lane.at(near).minor_faults);
      }
      most.push_back(faults);
    }
    return most.size() >= 2 ? lower_median(most) : 0;
  }

  const Step& step_;
  std::vector<float> faults_;
};

/// The first touch of memory that the program goes on to hold is its own work.
void judge_rare_faults(Step& step) {
  SharedFaults shared(step);
  for (Track* track : step.tracks) {
    const double fault_s = track->cost_of_one_s(Cause::page_faults);
    if (fault_s <= 0) continue;
    Lane& lane = track->lane;
    std::vector<float> rates;
    for (const Bin& bin : lane.bins) {
      const float awake_s = bin.span_s - bin.blocked_s;
      if (awake_s > lane.bin_s / 4) rates.push_back(bin.minor_faults / awake_s);
    }
    const double usual_rate = quiet_level(rates, 0.5);
    for (size_t i = 0; i < lane.bins.size(); ++i) {
      Bin& bin = lane.bins[i];
      const bool is_rare = bin.measured_s <= bin.work_s / 2 || bin.measured_s < 0.1 * bin.span_s;
      if (!is_rare || bin.minor_faults * fault_s < 0.02 * lane.bin_s) continue;
      const double usual = std::max(usual_rate * bin.span_s, shared.at(lane.first_bin + i));
      take_from_unmeasured(
          bin, Cause::page_faults,
          (bin.minor_faults - std::max<double>(usual, bin.growth_faults)) * fault_s);
    }
  }
}

/// The logarithm of the time that one of a lane's uneven fragments takes on a quiet core, by bin.
struct Paces {
  Track* track = nullptr;
  /// NaN where it runs few of them.
  std::vector<float> logs;
};

std::vector<Paces> paces_of(const Step& step) {
  std::vector<Paces> all;
  for (Track* track : step.tracks) {
    const Lane& lane = track->lane;
    const Activity total = lane.total();
    if (!track->main || total.uneven_s < 0.2 * total.span_s || total.uneven_s <= 0) continue;
    Paces& paces = all.emplace_back(Paces{track, std::vector<float>(step.bins, NAN)});
    for (size_t b = lane.first_bin; b < lane.end_bin(); ++b) {
      const Bin& bin = lane.at(b);
      if (bin.uneven_s < 0.1 * step.bin_s || bin.uneven_count <= 0) continue;
      const double slowdown = core_slowdown(bin, track->quiet_probe_ns, track->sensitivity);
      paces.logs[b] = std::log(bin.uneven_s / slowdown / bin.uneven_count);
    }
  }
  return all;
}

std::vector<float> paces_in(const std::vector<Paces>& all, size_t bin) {
  std::vector<float> logs;
  for (const Paces& paces : all) {
    if (!std::isnan(paces.logs[bin])) logs.push_back(paces.logs[bin]);
  }
  return logs;
}

/// Keeps the lanes whose pace is mostly a fixed multiple of the others', and takes that multiple
/// out.
void keep_those_in_step(std::vector<Paces>& all, size_t bins) {
  constexpr size_t kLeastBins = 15;
  constexpr double kMostScatter = 0.05;
  std::vector<float> middle(bins, NAN);
  for (size_t b = 0; b < bins; ++b) {
    const std::vector<float> logs = paces_in(all, b);
    if (logs.size() >= 2) middle[b] = median(logs);
  }
  // Of two lanes, each is only half their difference from the middle.
  const double most = all.size() == 2 ? kMostScatter / 2 : kMostScatter;
  std::erase_if(all, [&](Paces& paces) {
    std::vector<float> offsets;
    for (size_t b = 0; b < bins; ++b) {
      if (!std::isnan(paces.logs[b] - middle[b])) offsets.push_back(paces.logs[b] - middle[b]);
    }
    const auto usual = static_cast<float>(median(offsets));
    for (float& offset : offsets) offset = std::abs(offset - usual);
    for (float& log : paces.logs) log -= usual;
    return offsets.size() < kLeastBins || median(offsets) > most;
  });
}

/// Work that keeps changing, but alike on all ranks, takes its baseline from the peers.
void judge_uneven_work(Step& step) {
  std::vector<Paces> all = paces_of(step);
  if (all.size() < 2) return;
  keep_those_in_step(all, step.bins);
  for (size_t b = 0; b < step.bins; ++b) {
    const std::vector<float> logs = paces_in(all, b);
    if (logs.size() < 2) continue;
    const double peers = lower_median(logs);
    for (const Paces& paces : all) {
      if (std::isnan(paces.logs[b])) continue;
      Track& track = *paces.track;
      Bin& bin = track.lane.bins[b - track.lane.first_bin];
      const double quiet_s =
          bin.uneven_s / core_slowdown(bin, track.quiet_probe_ns, track.sensitivity);
      const double usual_s = quiet_s * std::exp(peers - paces.logs[b]);
      const double excess_s = bin.uneven_s - usual_s;
      const double slow_core_s = std::max(0.0, std::min(excess_s, bin.uneven_s - quiet_s));
      bin.work_s -= excess_s;
      bin.measured_s += usual_s;
      bin.sized_s += usual_s;
      bin.excess_s.of(Cause::slow_core) += slow_core_s;
      bin.excess_s.of(Cause::unexplained) += excess_s - slow_core_s;
    }
  }
}

}  // namespace

double core_slowdown(const Activity& bin, double quiet_probe_ns, double sensitivity) {
  if (bin.probes < 0.1 || bin.probe_ns <= 0 || quiet_probe_ns <= 0) return 1;
  return std::clamp(std::pow(bin.probe_ns / bin.probes / quiet_probe_ns, sensitivity), 0.1, 10.0);
}

void take_from_unmeasured(Bin& bin, Cause cause, double taken_s) {
  const double working_s = bin.unmeasured_s();
  const double spinning_s = std::max(0.0F, bin.wait_s - bin.stalled_wait_s - bin.blocked_s);
  const double measured_s = bin.measured_s + std::max(0.0F, bin.excess_s.of(cause));
  const double share = std::clamp(ratio(taken_s, working_s + spinning_s + measured_s), 0.0, 0.95);
  bin.work_s -= share * working_s;
  bin.uneven_s *= 1 - share;
  bin.stalled_wait_s += share * spinning_s;
  bin.excess_s.of(cause) += share * (working_s + spinning_s);
}

void judge_rare_code(Step& step) {
  judge_rare_sleep(step);
  judge_rare_faults(step);
  judge_uneven_work(step);
  judge_intrusions(step);
}

}  // namespace lagline::analysis

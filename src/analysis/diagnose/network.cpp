#include "analysis/diagnose/network.h"

#include <set>
#include <span>

#include "analysis/base/statistics.h"
#include "analysis/diagnose/held_by_links.h"
#include "analysis/diagnose/timed_calls.h"

namespace lagline::analysis {
namespace {

constexpr double kSlowFactor = 1.5;

/// What the sampled calls of one bin show.
struct Slowness {
  /// The share of their extra time that was slow transfer, and its mean length in a call.
  double share = 0;
  double per_call_s = 0;
  /// Their mean transfer, slow or not.
  double transfer_s = 0;
};

/// By bin of the lane. A bin without samples takes the lower of its neighbours' values.
std::vector<Slowness> slowness_by_bin(const Lane& lane, const std::vector<TimedCall>& calls) {
  const size_t bins = lane.bins.size();
  std::vector<double> slow_s(bins), extra_s(bins), all_s(bins), sampled(bins);
  for (const TimedCall& call : calls) {
    lane.spread(call.done_s - call.duration_s, call.done_s, [&](size_t bin, double share) {
      const bool slow = call.transfer_s > kSlowFactor * call.usual_s;
      sampled[bin] += share;
      all_s[bin] += share * call.transfer_s;
      extra_s[bin] += share * std::max(0.0, call.duration_s - call.usual_s);
      if (slow) slow_s[bin] += share * (call.transfer_s - call.usual_s);
    });
  }
  std::vector<Slowness> found(bins);
  size_t previous = 0;
  for (size_t bin = 0; bin < bins; ++bin) {
    if (sampled[bin] <= 0) continue;
    found[bin] = {ratio(slow_s[bin], extra_s[bin]), slow_s[bin] / sampled[bin],
                  all_s[bin] / sampled[bin]};
    for (size_t between = previous + 1; between < bin; ++between) {
      found[between] = found[found[previous].share < found[bin].share ? previous : bin];
    }
    previous = bin;
  }
  return found;
}

/// `free_s`, unless the sampled transfers are long enough to be what the lane waited for.
double untimed_s(const Bin& bin, const Slowness& slowness, double free_s) {
  return 4 * slowness.transfer_s * std::max(1.0F, bin.waits) < bin.wait_s ? free_s : 0;
}

void note_slow_transfers(const Track& track, const std::vector<TimedCall>& calls, Step& step) {
  const size_t first = step.slow_transfers.size();
  for (const TimedCall& call : calls) {
    const Bin& bin = track.lane.at(call.done_s / step.bin_s);
    if (call.transfer_s <= kSlowFactor * call.usual_s ||
        bin.excess_s.of(Cause::network) < 0.05 * bin.span_s) {
      continue;
    }
    const std::optional<int> peer = call.peer >= 0 ? std::optional(call.peer) : std::nullopt;
    auto known = std::find_if(step.slow_transfers.begin() + first, step.slow_transfers.end(),
                              [&](const SlowTransfers& slow) {
                                return slow.peer == peer && slow.context == call.context &&
                                       call.done_s < slow.end_s + 1;
                              });
    if (known == step.slow_transfers.end()) {
      known = step.slow_transfers.insert(known, {&track, call.done_s - call.duration_s, 0, peer});
      known->context = call.context;
    }
    known->end_s = call.done_s;
    known->usual_s += call.usual_s;
    known->taken_s += call.transfer_s;
    known->ends_s.push_back({call.done_s, call.transfer_s - call.usual_s});
  }
}

/// Spread by the time lost, since the link may have been well at the edges and in between. Most of
/// the messages are then from there.
std::vector<double> slow_moments_s(std::vector<Weighted> ends_s) {
  std::vector<double> moments_s;
  for (const double share : {0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8}) {
    moments_s.push_back(weighted_quantile(ends_s, share));
  }
  return moments_s;
}

/// Of the messages of one pair of ranks, in order, that arrived nearest to the moments.
void add_flights(std::span<const Receipt* const> receipts, std::span<const double> moments_s,
                 double reach_s, std::vector<float>& flights_s) {
  for (const double moment_s : moments_s) {
    auto near = std::ranges::lower_bound(receipts, moment_s, {}, &Receipt::done_s);
    if (near == receipts.end() ||
        (near != receipts.begin() && moment_s - near[-1]->done_s < near[0]->done_s - moment_s)) {
      --near;
    }
    if (std::abs(near[0]->done_s - moment_s) <= reach_s) flights_s.push_back(near[0]->flight_s);
  }
}

/// A call that waits for several messages does not tell which was slow. Senders that reached
/// somebody quickly meanwhile are cleared. Of the rest those are kept whom most receivers suspect,
/// and of these, any whose own transfers were slow.
class SlowSenders {
 public:
  explicit SlowSenders(const std::vector<Receipt>& receipts) {
    for (const Receipt& receipt : receipts) {
      sent_[receipt.from][receipt.to].push_back(&receipt);
      senders_[receipt.to].insert(receipt.from);
    }
    for (auto& [from, by_receiver] : sent_) {
      for (auto& [to, sent] : by_receiver) std::ranges::sort(sent, {}, &Receipt::done_s);
    }
  }

  void name_senders(std::vector<SlowTransfers>& slow_transfers) {
    std::vector<std::set<int>> suspects;
    std::map<int, std::vector<const SlowTransfers*>> accusers, own;
    for (const SlowTransfers& slow : slow_transfers) {
      suspects.push_back(slow.context == 0 ? suspects_of(slow) : std::set<int>());
      for (const int rank : suspects.back()) accusers[rank].push_back(&slow);
      own[slow.track->rank->rank].push_back(&slow);
    }
    for (size_t i = 0; i < suspects.size(); ++i) {
      SlowTransfers& slow = slow_transfers[i];
      const auto bears_on_it = [&](const SlowTransfers* other) {
        return other->overlaps(slow) && other->counts_beside(slow);
      };
      std::pair<ptrdiff_t, bool> most;
      for (const int rank : suspects[i]) {
        const std::pair signs(std::ranges::count_if(accusers[rank], bears_on_it),
                              std::ranges::any_of(own[rank], bears_on_it));
        if (signs > most) slow.suspects.clear();
        if (signs >= most) slow.suspects.push_back(rank);
        most = std::max(most, signs);
      }
    }
  }

 private:
  std::set<int> suspects_of(const SlowTransfers& slow) {
    if (slow.peer) return {*slow.peer};
    const int receiver = slow.track->rank->rank;
    const std::vector<double> moments_s = slow_moments_s(slow.ends_s);
    const double reach_s = (slow.end_s - slow.start_s) / 5;
    std::set<int> senders;
    std::vector<float> flights_s;
    for (const int sender : senders_[receiver]) {
      const size_t before = flights_s.size();
      add_flights(sent_[sender][receiver], moments_s, reach_s, flights_s);
      if (flights_s.size() > before) senders.insert(sender);
    }
    const double quick_s = median(std::move(flights_s)) / 4;
    std::erase_if(senders, [&](int sender) {
      std::vector<float> own_s;
      for (const auto& [to, sent] : sent_[sender]) add_flights(sent, moments_s, reach_s, own_s);
      return quantile(std::move(own_s), 0.2) < quick_s;
    });
    return senders;
  }

  /// By sender and receiver.
  std::map<int, std::map<int, std::vector<const Receipt*>>> sent_;
  std::map<int, std::set<int>> senders_;
};

}  // namespace

void explain_by_transfers(Step& step) {
  TimedCalls timed = time_calls(step);
  step.members = std::move(timed.members);
  excuse_preempted_waiting(step, timed);
  // Waiting is put down to the network only beyond what any rank's own excess could have caused.
  std::vector<float> most_excess_s(step.bins);
  for (const Track* track : step.tracks) {
    for (size_t bin = track->lane.first_bin; bin < track->lane.end_bin(); ++bin) {
      const Bin& activity = track->lane.at(bin);
      most_excess_s[bin] =
          std::max(most_excess_s[bin], activity.total_excess_s() + activity.crowded_s);
    }
  }
  step.untimed_wait_s.assign(step.bins, INFINITY);
  for (size_t index = 0; index < step.processes.size(); ++index) {
    Process& process = *step.processes[index];
    const std::vector<TimedCall>& calls = timed.by_process[index];
    for (Track& track : process.tracks) {
      if (!track.main) continue;
      const std::vector<Slowness> slowness = slowness_by_bin(track.lane, calls);
      for (size_t i = 0; i < slowness.size(); ++i) {
        Bin& bin = track.lane.bins[i];
        const double free_s = bin.extra_wait_s() - most_excess_s[track.lane.first_bin + i];
        // The lane may wait mostly in calls that have no samples, such as probes.
        const double most_s = std::min(free_s, 2 * slowness[i].per_call_s * bin.waits);
        const double slow_s =
            std::max(0.0, std::min(most_s, slowness[i].share * bin.extra_wait_s()));
        bin.excess_s.of(Cause::network) += slow_s;
        bin.stalled_wait_s += slow_s;
        float& least_s = step.untimed_wait_s[track.lane.first_bin + i];
        least_s = std::min<double>(least_s, untimed_s(bin, slowness[i], free_s - slow_s));
      }
      note_slow_transfers(track, calls, step);
    }
  }
  if (!step.slow_transfers.empty()) SlowSenders(timed.receipts).name_senders(step.slow_transfers);
}

}  // namespace lagline::analysis

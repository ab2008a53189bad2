#include "analysis/network.h"

#include <span>
#include <tuple>

#include "analysis/statistics.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::TransferKind;

constexpr double kSlowFactor = 1.5;

struct SideRef {
  uint64_t key;
  uint32_t process;
  uint32_t side;

  bool operator<(const SideRef& other) const {
    return std::tie(key, process, side) < std::tie(other.key, other.process, other.side);
  }
};

/// For each side of each process: when all other sides were ready, by its own host's clock. NaN if
/// they were not all sampled.
class Readiness {
 public:
  explicit Readiness(const Step& step) : step_(step) {
    std::map<std::string, uint32_t> numbers;
    std::vector<SideRef> refs;
    for (uint32_t p = 0; p < step.processes.size(); ++p) {
      const Process& process = *step.processes[p];
      hosts_.push_back(numbers.try_emplace(process.rank.host, numbers.size()).first->second);
      ready_s_.emplace_back(process.sides.size(), NAN);
      for (uint32_t i = 0; i < process.sides.size(); ++i) {
        refs.push_back({match_key(process.sides[i], process.rank.rank), p, i});
      }
    }
    std::sort(refs.begin(), refs.end());
    for_each_match(refs, &Readiness::learn_clocks);
    for_each_match(refs, &Readiness::set_ready);
  }

  double of(size_t process, size_t side) const { return ready_s_[process][side]; }

 private:
  using Match = std::span<const SideRef>;

  static uint64_t match_key(const Side& side, int rank) {
    const uint64_t key = format::mix(format::mix(0, side.context), side.sequence);
    if (side.kind == TransferKind::collective) return key;
    const auto [from, to] =
        side.kind == TransferKind::send ? std::pair(rank, side.peer) : std::pair(side.peer, rank);
    return format::mix(format::mix(format::mix(key, side.tag), from), to);
  }

  const Side& side_at(SideRef ref) const { return step_.processes[ref.process]->sides[ref.side]; }

  void for_each_match(Match refs, void (Readiness::*visit)(Match)) {
    for (size_t first = 0, end = 0; first < refs.size(); first = end) {
      while (end < refs.size() && refs[end].key == refs[first].key) ++end;
      const Side& side = side_at(refs[first]);
      const int64_t sides = side.kind == TransferKind::collective ? side.peer : 2;
      if (static_cast<int64_t>(end - first) == sides) (this->*visit)(refs.subspan(first, sides));
    }
  }

  void learn_clocks(Match match) {
    if (side_at(match[0]).kind == TransferKind::collective) return;
    const bool sender_first = side_at(match[0]).kind == TransferKind::send;
    const SideRef send = match[sender_first ? 0 : 1];
    const SideRef receive = match[sender_first ? 1 : 0];
    if (hosts_[send.process] == hosts_[receive.process]) return;
    const double flight_s = side_at(receive).done_s() - side_at(send).posted_s;
    double& least_s =
        least_flights_s_.try_emplace({hosts_[send.process], hosts_[receive.process]}, flight_s)
            .first->second;
    least_s = std::min(least_s, flight_s);
  }

  /// What to add to a time on the first process's host to get one on the second's. The quickest
  /// message takes about as long in each direction.
  double skew_s(SideRef from, SideRef to) const {
    const auto there = least_flights_s_.find({hosts_[from.process], hosts_[to.process]});
    const auto back = least_flights_s_.find({hosts_[to.process], hosts_[from.process]});
    if (there == least_flights_s_.end()) return 0;
    if (back == least_flights_s_.end()) return std::min(0.0, there->second);
    return (there->second - back->second) / 2;
  }

  void set_ready(Match match) {
    const bool collective = side_at(match[0]).kind == TransferKind::collective;
    const SideRef last = *std::max_element(match.begin(), match.end(), [&](SideRef a, SideRef b) {
      return side_at(a).called_s() < side_at(b).called_s();
    });
    for (size_t i = 0; i < match.size(); ++i) {
      const SideRef other = collective ? last : match[1 - i];
      const double skew = skew_s(other, match[i]);
      const double done_s = side_at(match[i]).done_s();
      // A large transfer may make no progress until the other side waits for it too.
      const double called_s = side_at(other).called_s() + skew;
      const double posted_s = side_at(other).posted_s + skew;
      ready_s_[match[i].process][match[i].side] =
          called_s <= done_s ? called_s : std::min(posted_s, done_s);
    }
  }

  const Step& step_;
  std::vector<uint32_t> hosts_;
  std::vector<std::vector<double>> ready_s_;
  std::map<std::pair<uint32_t, uint32_t>, double> least_flights_s_;
};

/// A sampled call, with all the transfers that it completed.
struct TimedCall {
  uint32_t site = 0;
  uint32_t sides = 0;
  uint32_t size = 0;
  /// Negative if it had several.
  int peer = 0;
  double done_s = 0;
  double duration_s = 0;
  /// From when everybody was ready.
  double transfer_s = 0;
  double usual_s = 0;

  auto kind() const { return std::tuple(site, size, peer); }
};

std::vector<TimedCall> timed_calls(const Process& process, size_t index, const Readiness& ready) {
  std::vector<TimedCall> calls;
  std::map<uint32_t, uint32_t> most_sides;
  const std::vector<Side>& sides = process.sides;
  for (size_t first = 0, end = 0; first < sides.size(); first = end) {
    const Side& head = sides[first];
    TimedCall call{.site = head.site, .peer = head.peer, .done_s = head.done_s()};
    call.transfer_s = call.duration_s = head.duration_s;
    bool matched = true;
    for (;
         end < sides.size() && sides[end].site == head.site &&
         sides[end].duration_s == head.duration_s && sides[end].called_s() < head.done_s() + 1e-9 &&
         sides[end].done_s() > head.called_s() - 1e-9;
         ++end) {
      const double ready_s = ready.of(index, end);
      matched = matched && !std::isnan(ready_s);
      if (matched) call.transfer_s = std::clamp(call.done_s - ready_s, 0.0, call.transfer_s);
      if (sides[end].peer != call.peer || sides[end].kind == TransferKind::collective)
        call.peer = -1;
      call.size = std::max<uint32_t>(call.size, sides[end].size_bucket);
      ++call.sides;
    }
    end = std::max(end, first + 1);
    most_sides[call.site] = std::max(most_sides[call.site], call.sides);
    if (matched) calls.push_back(call);
  }
  // A call may have waited for a transfer that was not sampled.
  std::erase_if(calls, [&](const TimedCall& call) { return call.sides < most_sides[call.site]; });
  return calls;
}

/// Drops calls of a kind that is too rare to have a usual time.
void set_usual_times(std::vector<TimedCall>& calls) {
  constexpr size_t kLeastCalls = 8;
  std::map<decltype(TimedCall().kind()), std::array<std::vector<float>, 2>> kinds;
  for (const TimedCall& call : calls) {
    kinds[call.kind()][0].push_back(call.transfer_s);
    // A message that had arrived before the call shows less than its whole flight.
    if (call.transfer_s < call.duration_s) kinds[call.kind()][1].push_back(call.transfer_s);
  }
  std::map<decltype(TimedCall().kind()), double> usual_s;
  for (const auto& [kind, times] : kinds) {
    if (times[0].size() < kLeastCalls) continue;
    usual_s[kind] = std::max(quiet_level(times[0], 0.5), quantile(times[1], 0.1));
  }
  std::erase_if(calls, [&](const TimedCall& call) { return !usual_s.contains(call.kind()); });
  for (TimedCall& call : calls) call.usual_s = usual_s[call.kind()];
}

/// What the sampled calls of one bin show.
struct Slowness {
  /// The share of their extra time that was slow transfer, and its mean length in a call.
  double share = 0;
  double per_call_s = 0;
};

/// By bin of the lane. A bin without samples takes the lower of its neighbours' values.
std::vector<Slowness> slowness_by_bin(const Lane& lane, const std::vector<TimedCall>& calls) {
  const size_t bins = lane.bins.size();
  std::vector<double> slow_s(bins), extra_s(bins), sampled(bins);
  for (const TimedCall& call : calls) {
    lane.spread(call.done_s - call.duration_s, call.done_s, [&](size_t bin, double share) {
      const bool slow = call.transfer_s > kSlowFactor * call.usual_s;
      sampled[bin] += share;
      extra_s[bin] += share * std::max(0.0, call.duration_s - call.usual_s);
      if (slow) slow_s[bin] += share * (call.transfer_s - call.usual_s);
    });
  }
  std::vector<Slowness> found(bins);
  size_t previous = 0;
  for (size_t bin = 0; bin < bins; ++bin) {
    if (sampled[bin] <= 0) continue;
    found[bin] = {ratio(slow_s[bin], extra_s[bin]), slow_s[bin] / sampled[bin]};
    for (size_t between = previous + 1; between < bin; ++between) {
      found[between] = found[found[previous].share < found[bin].share ? previous : bin];
    }
    previous = bin;
  }
  return found;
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
                                return slow.peer == peer && call.done_s < slow.end_s + 1;
                              });
    if (known == step.slow_transfers.end()) {
      known = step.slow_transfers.insert(known, {&track, call.done_s - call.duration_s, 0, peer});
    }
    known->end_s = call.done_s;
    known->usual_s += call.usual_s;
    known->taken_s += call.transfer_s;
  }
}

}  // namespace

void explain_by_transfers(Step& step) {
  const Readiness readiness(step);
  // Waiting is put down to the network only beyond what any rank's own excess could have caused.
  std::vector<float> most_excess_s(step.bins);
  for (const Track* track : step.tracks) {
    for (size_t bin = track->lane.first_bin; bin < track->lane.end_bin(); ++bin) {
      const Bin& activity = track->lane.at(bin);
      most_excess_s[bin] =
          std::max(most_excess_s[bin], activity.total_excess_s() + activity.crowded_s);
    }
  }
  for (size_t index = 0; index < step.processes.size(); ++index) {
    Process& process = *step.processes[index];
    std::vector<TimedCall> calls = timed_calls(process, index, readiness);
    process.sides = std::vector<Side>();
    set_usual_times(calls);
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
      }
      note_slow_transfers(track, calls, step);
    }
  }
}

}  // namespace lagline::analysis

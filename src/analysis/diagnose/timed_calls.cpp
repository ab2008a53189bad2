#include "analysis/diagnose/timed_calls.h"

#include <numeric>
#include <span>
#include <utility>

#include "analysis/base/statistics.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::TransferKind;

/// Fewer calls of a kind say nothing of what is usual.
constexpr size_t kLeastCalls = 8;

struct SideRef {
  uint64_t key;
  uint32_t process;
  uint32_t side;

  bool operator<(const SideRef& other) const {
    return std::tie(key, process, side) < std::tie(other.key, other.process, other.side);
  }
};

/// The keys are hashes, so their first bits share them out evenly, and little is left to compare.
std::vector<SideRef> sorted(const std::vector<SideRef>& refs) {
  constexpr int kBits = 16;
  const auto bucket_of = [](const SideRef& ref) { return ref.key >> (64 - kBits); };
  std::vector<uint32_t> next((1 << kBits) + 1);
  for (const SideRef& ref : refs) ++next[bucket_of(ref) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<SideRef> all(refs.size());
  for (const SideRef& ref : refs) all[next[bucket_of(ref)]++] = ref;
  uint32_t first = 0;
  for (const uint32_t end : next)
    std::sort(all.begin() + std::exchange(first, end), all.begin() + end);
  return all;
}

/// For each side of each process: when all other sides were ready, by its own host's clock. NaN if
/// they were not all sampled.
class Readiness {
 public:
  explicit Readiness(const Step& step) : step_(step) {
    std::map<std::string, uint32_t> numbers;
    std::vector<SideRef> refs;
    size_t count = 0;
    for (const Process* process : step.processes) count += process->sides.size();
    refs.reserve(count);
    for (uint32_t p = 0; p < step.processes.size(); ++p) {
      const Process& process = *step.processes[p];
      hosts_.push_back(numbers.try_emplace(process.rank.host, numbers.size()).first->second);
      ready_s_.emplace_back(process.sides.size(), NAN);
      far_.emplace_back(process.sides.size());
      for (uint32_t i = 0; i < process.sides.size(); ++i) {
        refs.push_back({match_key(process.sides[i], process.rank.rank), p, i});
      }
    }
    refs = sorted(refs);
    for_each_match(refs, &Readiness::learn_clocks);
    for_each_match(refs, &Readiness::set_ready);
  }

  double of(size_t process, size_t side) const { return ready_s_[process][side]; }
  bool is_far(size_t process, size_t side) const { return far_[process][side]; }
  std::vector<Receipt> take_receipts() { return std::move(receipts_); }
  std::map<uint32_t, std::vector<int>> take_members() { return std::move(members_); }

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

  /// In the order of their keys, the sides lie all over the memory.
  [[gnu::always_inline]] void prefetch(SideRef ref) const {
    __builtin_prefetch(&side_at(ref));
    __builtin_prefetch(&side_at(ref).posted_s);
    __builtin_prefetch(&ready_s_[ref.process][ref.side]);
  }

  void for_each_match(Match refs, void (Readiness::*visit)(Match)) {
    constexpr size_t kAhead = 16;
    for (size_t first = 0, end = 0; first < refs.size(); first = end) {
      while (end < refs.size() && refs[end].key == refs[first].key) ++end;
      for (size_t i = first + kAhead; i < std::min(end + kAhead, refs.size()); ++i)
        prefetch(refs[i]);
      const Side& side = side_at(refs[first]);
      const int64_t sides = side.kind == TransferKind::collective ? side.peer : 2;
      if (static_cast<int64_t>(end - first) == sides) (this->*visit)(refs.subspan(first, sides));
    }
  }

  void learn_members(Match match) {
    std::vector<int>& ranks = members_[side_at(match[0]).context];
    if (!ranks.empty()) return;
    for (const SideRef member : match) ranks.push_back(step_.processes[member.process]->rank.rank);
  }

  void learn_clocks(Match match) {
    if (side_at(match[0]).kind == TransferKind::collective) return learn_members(match);
    const bool sender_first = side_at(match[0]).kind == TransferKind::send;
    const SideRef send = match[sender_first ? 0 : 1];
    const SideRef receive = match[sender_first ? 1 : 0];
    if (hosts_[send.process] == hosts_[receive.process]) return;
    const double flight_s = side_at(receive).done_s() - side_at(send).posted_s;
    receipts_.push_back({side_at(receive).peer, side_at(send).peer,
                         static_cast<float>(side_at(receive).done_s()),
                         static_cast<float>(flight_s)});
    double& least_s =
        least_flights_s_.try_emplace({hosts_[send.process], hosts_[receive.process]}, flight_s)
            .first->second;
    least_s = std::min(least_s, flight_s);
  }

  /// What is left of the clocks' difference between two hosts that are far from the reference. The
  /// quickest message takes about as long in each direction.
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
      return side_at(a).awaited_s() < side_at(b).awaited_s();
    });
    const bool far = std::any_of(match.begin(), match.end(), [&](SideRef ref) {
      return hosts_[ref.process] != hosts_[last.process];
    });
    for (size_t i = 0; i < match.size(); ++i) {
      far_[match[i].process][match[i].side] = far;
      const SideRef other = collective ? last : match[1 - i];
      const double skew = skew_s(other, match[i]);
      const double done_s = side_at(match[i]).done_s();
      // A large transfer may make no progress until the other side waits for it too.
      const double called_s = side_at(other).awaited_s() + skew;
      const double posted_s = side_at(other).posted_s + skew;
      ready_s_[match[i].process][match[i].side] =
          called_s <= done_s ? called_s : std::min(posted_s, done_s);
    }
  }

  const Step& step_;
  std::vector<uint32_t> hosts_;
  std::vector<std::vector<double>> ready_s_;
  std::vector<std::vector<bool>> far_;
  std::vector<Receipt> receipts_;
  std::map<uint32_t, std::vector<int>> members_;
  std::map<std::pair<uint32_t, uint32_t>, double> least_flights_s_;
};

/// The recorder reads the clock anew for each transfer of a call, so only their beginnings agree.
bool in_one_call(const Side& first, const Side& next) {
  constexpr double kRoundingS = 1e-5;
  return next.site == first.site && std::abs(next.called_s() - first.called_s()) <
                                        std::min(kRoundingS, first.duration_s / 2.0);
}

/// How much a call is known to have waited for. Sends count only where there is no receive: the
/// library completes some of them as they are posted, and leaves others for later.
using Reach = std::pair<uint32_t, uint32_t>;
Reach reach_of(const TimedCall& call) {
  return {call.receives, call.receives > 0 ? 0 : call.sends};
}

std::vector<TimedCall> timed_calls(const Process& process, size_t index, const Readiness& ready) {
  std::vector<TimedCall> calls;
  std::map<uint32_t, std::vector<Reach>> reaches;
  const std::vector<Side>& sides = process.sides;
  for (size_t first = 0, end = 0; first < sides.size(); first = end) {
    const Side& head = sides[first];
    TimedCall call{.site = head.site, .peer = head.peer, .done_s = head.done_s()};
    call.duration_s = head.polled ? head.duration_s + head.delay_s : head.duration_s;
    call.transfer_s = call.duration_s;
    if (head.kind == TransferKind::collective) call.context = head.context;
    bool matched = true;
    for (; end < sides.size() && (end == first || in_one_call(head, sides[end])); ++end) {
      const double ready_s = ready.of(index, end);
      matched = matched && !std::isnan(ready_s);
      if (matched) call.transfer_s = std::clamp(call.done_s - ready_s, 0.0, call.transfer_s);
      if (sides[end].peer != call.peer || sides[end].kind == TransferKind::collective)
        call.peer = -1;
      call.size = std::max<uint32_t>(call.size, sides[end].size_bucket);
      call.far = call.far || ready.is_far(index, end);
      ++(sides[end].kind == TransferKind::send ? call.sends : call.receives);
    }
    if (head.is_immediate) continue;
    reaches[call.site].push_back(reach_of(call));
    if (matched) calls.push_back(call);
  }
  // A call with fewer transfers may have waited for one that was not sampled. A few calls with
  // more, such as the first, say nothing of the rest.
  for (auto& [site, all] : reaches) {
    std::ranges::sort(all, std::greater());
    all.resize(std::min(all.size(), kLeastCalls));
  }
  std::erase_if(calls,
                [&](const TimedCall& call) { return reach_of(call) < reaches[call.site].back(); });
  return calls;
}

/// Of a few in a row, which evens out whose turn it was on a core.
float typical_mean(const std::vector<float>& times_s) {
  constexpr size_t kInARow = 8;
  std::vector<float> means_s;
  for (size_t end = kInARow; end <= times_s.size(); end += kInARow) {
    const auto last = times_s.begin() + end;
    means_s.push_back(std::accumulate(last - kInARow, last, 0.0F) / kInARow);
  }
  return quantile(std::move(means_s), 0.4);
}

/// Drops calls of a kind that is too rare to have a usual time.
void set_usual_times(std::vector<TimedCall>& calls) {
  std::map<decltype(TimedCall().kind()), std::array<std::vector<float>, 2>> kinds;
  for (const TimedCall& call : calls) {
    kinds[call.kind()][0].push_back(call.transfer_s);
    // A message that had arrived before the call shows less than its whole flight.
    if (call.transfer_s < call.duration_s) kinds[call.kind()][1].push_back(call.transfer_s);
  }
  std::map<decltype(TimedCall().kind()), double> usual_s;
  std::map<decltype(TimedCall().kind()), float> typical_s;
  for (const auto& [kind, times] : kinds) {
    if (times[0].size() < kLeastCalls) continue;
    usual_s[kind] = std::max(quiet_level(times[0], 0.5), quantile(times[1], 0.1));
    typical_s[kind] = typical_mean(times[0]);
  }
  std::erase_if(calls, [&](const TimedCall& call) { return !usual_s.contains(call.kind()); });
  for (TimedCall& call : calls) {
    call.usual_s = usual_s[call.kind()];
    call.typical_s = typical_s[call.kind()];
  }
}

}  // namespace

TimedCalls time_calls(Step& step) {
  Readiness readiness(step);
  TimedCalls timed{.receipts = readiness.take_receipts(), .members = readiness.take_members()};
  for (size_t index = 0; index < step.processes.size(); ++index) {
    Process& process = *step.processes[index];
    set_usual_times(timed.by_process.emplace_back(timed_calls(process, index, readiness)));
    timed.by_process.back().shrink_to_fit();
    process.sides = std::vector<Side>();
  }
  return timed;
}

}  // namespace lagline::analysis

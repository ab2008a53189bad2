#include "analysis/replay/waits.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/base/key_table.h"
#include "analysis/base/work_list.h"
#include "analysis/reduce/slices.h"
#include "analysis/replay/chains.h"
#include "analysis/replay/transfer_feed.h"

namespace lagline::analysis {
namespace {

using format::TransferKind;

/// Takes the calls of all ranks in the order of their ends, and keeps only those still unmatched.
class Replay {
 public:
  Replay(const std::vector<int>& ranks, WaitAnalysis& analysis)
      : analysis_(analysis), first_state_(analysis.states.size()), chains_(ranks.size()) {
    for (const int rank : ranks) analysis.states.push_back({rank});
  }

  [[gnu::flatten]] void add(const TracedCall& call) {
    constexpr size_t kMostUnmatched = 1 << 20;
    if (free_.empty() && calls_.size() > kMostUnmatched) give_up_unmatched();
    const uint32_t id = open_call(call);
    for (const TracedSide& side : std::span(call.sides, call.side_count)) {
      const Arrival arrival{side.posted_ns, id};
      side.kind == TransferKind::collective ? add_collective(side, arrival)
                                            : add_message(side, arrival);
    }
  }

  /// Closes the calls whose other sides never came.
  [[gnu::noinline]] void give_up_unmatched() {
    const auto give_up = [this](const Arrival& arrival) {
      release(arrival.call);
      ++analysis_.unmatched;
    };
    messages_.drain(give_up);
    collectives_.drain([&](uint32_t index) { std::ranges::for_each(gatherings_[index], give_up); });
    gatherings_ = {};
    free_gatherings_ = {};
  }

  const Chains& chains() const { return chains_; }

 private:
  struct OpenTransfers {
    uint32_t rank = 0;
    uint32_t unmatched = 0;
    uint64_t stretch = 0;
    uint64_t site = 0;
    int64_t begin_ns = 0;
    int64_t end_ns = 0;
    /// The latest arrival of another side within the call, and what waiting for it counts as.
    Chains::Delay delay = {};
    double WaitState::*state = nullptr;
  };

  struct Arrival {
    int64_t posted_ns;
    uint32_t call;

    bool operator<(const Arrival& other) const {
      return std::pair(posted_ns, call) < std::pair(other.posted_ns, other.call);
    }
  };

  /// An unused element of `pool`.
  static uint32_t take_from(auto& pool, std::vector<uint32_t>& unused) {
    if (unused.empty()) {
      pool.emplace_back();
      return pool.size() - 1;
    }
    const uint32_t index = unused.back();
    unused.pop_back();
    return index;
  }

  uint32_t open_call(const TracedCall& call) {
    const uint32_t id = take_from(calls_, free_);
    const uint64_t stretch =
        chains_.add_stretch(call.rank, {call.since_ns, call.end_ns, call.gap_ns, call.gap_place});
    calls_[id] = {call.rank, call.side_count, stretch, call.site, call.begin_ns, call.end_ns};
    return id;
  }

  void add_message(const TracedSide& side, Arrival arrival) {
    const std::optional<Arrival> other = messages_.take_or_add(side.key, arrival);
    if (!other) return;
    const bool sends = side.kind == TransferKind::send;
    const Arrival send = sends ? arrival : *other;
    const Arrival receive = sends ? *other : arrival;
    // Several messages of one call are one meeting.
    auto& [earlier_ns, latest_ns] = meetings_.find_or_add(side.link).first;
    const int64_t met_ns = calls_[receive.call].end_ns;
    if (met_ns != latest_ns) earlier_ns = std::exchange(latest_ns, met_ns);
    waits_for(receive.call, send, earlier_ns, &WaitState::late_sender_s);
    waits_for(send.call, receive, earlier_ns, &WaitState::late_receiver_s);
    release(send.call);
    release(receive.call);
  }

  void add_collective(const TracedSide& side, Arrival arrival) {
    const auto [index, is_first] = collectives_.find_or_add(side.key);
    if (is_first) index = take_from(gatherings_, free_gatherings_);
    std::vector<Arrival>& arrivals = gatherings_[index];
    arrivals.push_back(arrival);
    if (arrivals.size() != side.members) return;
    // A member of a rooted collective may leave before the last one comes. Only then does the order
    // of the others matter.
    std::iter_swap(std::max_element(arrivals.begin(), arrivals.end()), arrivals.end() - 1);
    const auto left_early = [&](const Arrival& member) {
      return calls_[member.call].end_ns < arrivals.back().posted_ns;
    };
    if (std::ranges::any_of(arrivals, left_early)) std::sort(arrivals.begin(), arrivals.end());
    int64_t& met_ns = meetings_.find_or_add(side.link).first.second;
    int64_t last_end_ns = 0;
    for (const Arrival& member : arrivals) {
      const int64_t end_ns = calls_[member.call].end_ns;
      const auto after = !left_early(member) ? arrivals.end()
                                             : std::upper_bound(arrivals.begin(), arrivals.end(),
                                                                Arrival{end_ns, UINT32_MAX});
      if (after != arrivals.begin())
        waits_for(member.call, after[-1], met_ns, &WaitState::collective_wait_s);
      last_end_ns = std::max(last_end_ns, end_ns);
    }
    met_ns = last_end_ns;
    for (const Arrival& member : arrivals) release(member.call);
    arrivals.clear();
    free_gatherings_.push_back(index);
    collectives_.remove(side.key);
  }

  void waits_for(uint32_t id, Arrival other, int64_t since_ns, double WaitState::*state) {
    OpenTransfers& call = calls_[id];
    const OpenTransfers& late = calls_[other.call];
    // In an exchange, a late rank's receive and its send come together. The send counts.
    constexpr int64_t kTogetherNs = 5'000;
    const bool receiver = state == &WaitState::late_receiver_s;
    const bool after_receiver = call.state == &WaitState::late_receiver_s;
    const int64_t lead_ns = call.state == nullptr || receiver == after_receiver ? 0
                            : receiver                                          ? kTogetherNs
                                                                                : -kTogetherNs;
    if (late.rank == call.rank || other.posted_ns <= call.begin_ns ||
        other.posted_ns <= call.delay.arrived_ns + lead_ns) {
      return;
    }
    // An eager send does not wait for its receive. A receive cannot end before its send, whatever
    // two hosts' clocks say.
    if (receiver && other.posted_ns > call.end_ns) return;
    call.delay = {late.rank, late.site, since_ns, std::min(other.posted_ns, call.end_ns)};
    call.state = state;
  }

  void release(uint32_t id) {
    OpenTransfers& call = calls_[id];
    if (--call.unmatched > 0) return;
    WaitState& state = analysis_.states[first_state_ + call.rank];
    const int64_t wait_ns = call.state != nullptr ? call.delay.arrived_ns - call.begin_ns : 0;
    state.transfer_s += (call.end_ns - call.begin_ns - wait_ns) * kSecondsPerNs;
    if (wait_ns > 0) {
      state.*call.state += wait_ns * kSecondsPerNs;
      chains_.add_wait(call.rank, call.stretch, wait_ns, call.delay);
    }
    free_.push_back(id);
  }

  WaitAnalysis& analysis_;
  size_t first_state_;
  Chains chains_;
  std::vector<OpenTransfers> calls_;
  std::vector<uint32_t> free_;
  KeyTable<Arrival> messages_;
  /// Indices into `gatherings_`, which holds the members that have come.
  KeyTable<uint32_t> collectives_;
  std::vector<std::vector<Arrival>> gatherings_;
  std::vector<uint32_t> free_gatherings_;
  /// By pair of ranks, or by communicator: the ends of their last two meetings.
  KeyTable<std::pair<int64_t, int64_t>> meetings_;
};

/// Returns the number of events.
uint64_t replay_step(const format::Run& run, const Options& options, const Step& step,
                     Places& places, const SiteIndex& sites, WaitAnalysis& analysis) {
  std::vector<const Rank*> traced;
  std::vector<int> ranks;
  std::vector<Process*> processes;
  for (Process* process : step.processes) {
    if (!process->can_be_replayed()) continue;
    processes.push_back(process);
    traced.push_back(&process->rank);
    ranks.push_back(process->rank.rank);
  }
  Replay replay(ranks, analysis);
  const unsigned threads = options.threads > 0 ? options.threads : usable_cores();
  uint16_t calls = 0;
  const FedTraces fed = feed_transfers(run, traced, places, threads, [&](const TracedCall& call) {
    replay.add(call);
    if (++calls == 0) options.replay_progress(call.end_ns * kSecondsPerNs, step.bins * step.bin_s);
  });
  replay.give_up_unmatched();
  for (size_t i = 0; i < processes.size(); ++i) processes[i]->note_damage(fed.damaged_blocks[i]);
  for (WaitChain& chain : replay.chains().chains(ranks, places, sites)) {
    analysis.chains.push_back(std::move(chain));
  }
  return fed.events;
}

}  // namespace

WaitAnalysis find_waits(const format::Run& run, const Options& options,
                        const std::vector<Step>& steps, Places& places, const SiteIndex& sites) {
  constexpr size_t kMostChains = 100;
  WaitAnalysis analysis;
  uint64_t events = 0;
  for (const Step& step : steps) events += replay_step(run, options, step, places, sites, analysis);
  std::stable_sort(analysis.chains.begin(), analysis.chains.end(),
                   [](const WaitChain& a, const WaitChain& b) {
                     return a.direct_s + a.indirect_s > b.direct_s + b.indirect_s;
                   });
  if (analysis.chains.size() > kMostChains) analysis.chains.resize(kMostChains);
  options.stage_done(fmt::format("replayed {} events", events));
  return analysis;
}

}  // namespace lagline::analysis

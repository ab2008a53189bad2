#include "analysis/waits.h"

#include <deque>
#include <queue>
#include <utility>

#include "analysis/chains.h"
#include "analysis/openmp_extension.h"
#include "analysis/slices.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::Envelope;
using format::mix;
using format::TransferKind;

/// What the replay needs of one rank's catalog.
struct TracedRank {
  struct CellFacts {
    uint64_t site = 0;
    uint64_t edge = 0;
    bool empty_poll = false;
  };

  TracedRank(const format::Run& run, const Rank& rank, Places& shared)
      : file(format::open_process(run.process_files[rank.file])), clock{rank.to_run_ns} {
    format::Catalog catalog = format::read_catalog(file);
    name_parallel_regions(catalog, run.symbols);
    ProcessPlaces places(shared, catalog);
    for (const format::Cell& cell : catalog.cells) {
      cells.push_back(
          {places.site(cell.site), places.edge(cell), cell.kind == format::CellKind::empty_poll});
    }
    for (const auto& group : catalog.groups)
      group_sizes[group.first] = group_size(catalog, group.first);
  }

  format::ProcessFile file;
  RunClock clock;
  std::vector<CellFacts> cells;
  std::map<uint32_t, int> group_sizes;
};

/// Steps through one thread's calls that completed a transfer.
class TransferCursor {
 public:
  TransferCursor(const TracedRank& traced, uint32_t rank_index, uint32_t thread)
      : rank(rank_index), traced_(traced), reader_(traced.file, thread) {}

  bool advance() {
    // A polling loop is one wait, unless there is work between its polls.
    constexpr int64_t kLongestPollGapNs = 10'000;
    stretch = {.start_ns = stretch.end_ns};
    bool polling = false;
    while ((event = reader_.next()) != nullptr) {
      if (event->cell >= traced_.cells.size()) continue;
      const TracedRank::CellFacts& cell = traced_.cells[event->cell];
      const int64_t begin = traced_.clock.ns(event->begin);
      const int64_t gap_ns = last_end_ns_ > 0 ? begin - last_end_ns_ : 0;
      if (gap_ns > stretch.gap_ns) {
        stretch.gap_ns = gap_ns;
        stretch.gap_place = cell.edge;
      }
      if (!polling || gap_ns > kLongestPollGapNs) begin_ns = begin;
      polling = cell.empty_poll;
      last_end_ns_ = std::max(begin_ns, traced_.clock.ns(event->end));
      if (event->transfers.empty()) continue;
      site = cell.site;
      stretch.end_ns = last_end_ns_;
      return true;
    }
    return false;
  }

  uint32_t rank;
  const format::Event* event = nullptr;
  int64_t begin_ns = 0;
  uint64_t site = 0;
  Chains::Stretch stretch;

 private:
  const TracedRank& traced_;
  format::TraceReader reader_;
  int64_t last_end_ns_ = 0;
};

/// Takes the calls of all ranks in the order of their ends, and keeps only those still unmatched.
class Replay {
 public:
  Replay(const std::vector<int>& ranks, WaitAnalysis& analysis)
      : ranks_(ranks),
        analysis_(analysis),
        first_state_(analysis.states.size()),
        chains_(ranks.size()) {
    for (const int rank : ranks) analysis.states.push_back({rank});
  }

  void add(const TransferCursor& cursor, const TracedRank& traced) {
    constexpr size_t kMostUnmatched = 1 << 20;
    if (calls_.size() - free_.size() > kMostUnmatched) give_up_unmatched();
    const uint32_t id = open_call(cursor);
    for (const Envelope& envelope : cursor.event->transfers) {
      const Arrival arrival{traced.clock.ns(envelope.posted), id};
      if (envelope.kind == TransferKind::collective) {
        const auto size = traced.group_sizes.find(envelope.group);
        add_collective(envelope, arrival, size != traced.group_sizes.end() ? size->second : 0);
      } else {
        add_message(envelope, arrival);
      }
    }
  }

  /// Closes the calls whose other sides never came.
  void give_up_unmatched() {
    for (const auto& [key, arrival] : messages_) release(arrival.call);
    analysis_.unmatched += messages_.size();
    for (const auto& [key, arrivals] : collectives_) {
      for (const Arrival& arrival : arrivals) release(arrival.call);
      analysis_.unmatched += arrivals.size();
    }
    messages_.clear();
    collectives_.clear();
  }

  const Chains& chains() const { return chains_; }

 private:
  struct OpenTransfers {
    uint32_t rank = 0;
    size_t unmatched = 0;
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

  uint32_t open_call(const TransferCursor& cursor) {
    if (free_.empty()) {
      free_.push_back(calls_.size());
      calls_.emplace_back();
    }
    const uint32_t id = free_.back();
    free_.pop_back();
    calls_[id] = {cursor.rank,
                  cursor.event->transfers.size(),
                  chains_.add_stretch(cursor.rank, cursor.stretch),
                  cursor.site,
                  cursor.begin_ns,
                  cursor.stretch.end_ns};
    return id;
  }

  void add_message(const Envelope& envelope, Arrival arrival) {
    const int rank = ranks_[calls_[arrival.call].rank];
    const bool sends = envelope.kind == TransferKind::send;
    const uint64_t link = mix(mix(1, sends ? rank : envelope.peer), sends ? envelope.peer : rank);
    const uint64_t key = mix(mix(mix(link, envelope.context), envelope.tag), envelope.sequence);
    const auto [slot, is_new] = messages_.try_emplace(key, arrival);
    if (is_new) return;
    const auto [send, receive] =
        sends ? std::pair(arrival, slot->second) : std::pair(slot->second, arrival);
    messages_.erase(slot);
    // Several messages of one call are one meeting.
    auto& [earlier_ns, latest_ns] = meetings_[link];
    const int64_t met_ns = calls_[receive.call].end_ns;
    if (met_ns != latest_ns) earlier_ns = std::exchange(latest_ns, met_ns);
    waits_for(receive.call, send, earlier_ns, &WaitState::late_sender_s);
    waits_for(send.call, receive, earlier_ns, &WaitState::late_receiver_s);
    release(send.call);
    release(receive.call);
  }

  void add_collective(const Envelope& envelope, Arrival arrival, size_t members) {
    const uint64_t context = mix(2, envelope.context);
    const uint64_t key = mix(context, envelope.sequence);
    std::vector<Arrival>& arrivals = collectives_[key];
    arrivals.push_back(arrival);
    if (arrivals.size() != members) return;
    std::sort(arrivals.begin(), arrivals.end());
    int64_t& met_ns = meetings_[context].second;
    int64_t last_end_ns = 0;
    for (const Arrival& member : arrivals) {
      // A member of a rooted collective may leave before the last one comes.
      const int64_t end_ns = calls_[member.call].end_ns;
      const auto after =
          std::upper_bound(arrivals.begin(), arrivals.end(), Arrival{end_ns, UINT32_MAX});
      if (after != arrivals.begin())
        waits_for(member.call, after[-1], met_ns, &WaitState::collective_wait_s);
      last_end_ns = std::max(last_end_ns, end_ns);
    }
    met_ns = last_end_ns;
    for (const Arrival& member : arrivals) release(member.call);
    collectives_.erase(key);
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

  const std::vector<int>& ranks_;
  WaitAnalysis& analysis_;
  size_t first_state_;
  Chains chains_;
  std::vector<OpenTransfers> calls_;
  std::vector<uint32_t> free_;
  std::unordered_map<uint64_t, Arrival> messages_;
  std::unordered_map<uint64_t, std::vector<Arrival>> collectives_;
  /// By pair of ranks, or by communicator: the ends of their last two meetings.
  std::unordered_map<uint64_t, std::pair<int64_t, int64_t>> meetings_;
};

void replay_step(const format::Run& run, const Step& step, Places& places, const SiteIndex& sites,
                 WaitAnalysis& analysis) {
  std::deque<TracedRank> traced;
  std::deque<TransferCursor> cursors;
  std::vector<int> ranks;
  using Next = std::pair<int64_t, size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  for (const Process* process : step.processes) {
    if (!process->traced || !process->world_rank) continue;
    const TracedRank& rank = traced.emplace_back(run, process->rank, places);
    for (const uint32_t thread : rank.file.traced_threads()) {
      TransferCursor& cursor = cursors.emplace_back(rank, ranks.size(), thread);
      if (cursor.advance()) queue.emplace(cursor.stretch.end_ns, cursors.size() - 1);
    }
    ranks.push_back(process->rank.rank);
  }
  Replay replay(ranks, analysis);
  while (!queue.empty()) {
    const size_t index = queue.top().second;
    queue.pop();
    TransferCursor& cursor = cursors[index];
    replay.add(cursor, traced[cursor.rank]);
    if (cursor.advance()) queue.emplace(cursor.stretch.end_ns, index);
  }
  replay.give_up_unmatched();
  for (WaitChain& chain : replay.chains().chains(ranks, places, sites)) {
    analysis.chains.push_back(std::move(chain));
  }
}

}  // namespace

WaitAnalysis find_waits(const format::Run& run, const std::vector<Step>& steps, Places& places,
                        const SiteIndex& sites) {
  constexpr size_t kMostChains = 100;
  WaitAnalysis analysis;
  for (const Step& step : steps) replay_step(run, step, places, sites, analysis);
  std::stable_sort(analysis.chains.begin(), analysis.chains.end(),
                   [](const WaitChain& a, const WaitChain& b) {
                     return a.direct_s + a.indirect_s > b.direct_s + b.indirect_s;
                   });
  if (analysis.chains.size() > kMostChains) analysis.chains.resize(kMostChains);
  return analysis;
}

}  // namespace lagline::analysis

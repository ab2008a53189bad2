#include "analysis/transfer_feed.h"

#include <exception>

#include "analysis/openmp_extension.h"
#include "analysis/slices.h"
#include "analysis/work_list.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

/// What the replay needs of one rank's catalog.
struct TracedRank {
  struct CellFacts {
    uint64_t site = 0;
    uint64_t edge = 0;
    bool empty_poll = false;
  };

  TracedRank(const format::Run& run, const Rank& rank, Places& shared)
      : file(run.open(rank.file)), clock{rank.to_run_ns}, world_rank(rank.rank) {
    format::Catalog catalog = format::read_catalog(file);
    name_parallel_regions(catalog, run.symbols);
    ProcessPlaces places(shared, catalog);
    for (const format::Cell& cell : catalog.cells) {
      cells.push_back(
          {places.site(cell.site), places.edge(cell), cell.kind == format::CellKind::empty_poll});
    }
    for (const auto& group : catalog.groups) {
      group_sizes[group.first] = group_size(catalog, group.first);
    }
  }

  void describe(const format::Envelope& envelope, TracedSide& side) const {
    using format::mix;
    side.posted_ns = clock.ns(envelope.posted);
    side.kind = envelope.kind;
    if (envelope.kind == format::TransferKind::collective) {
      const auto size = group_sizes.find(envelope.group);
      side.members = size != group_sizes.end() ? size->second : 0;
      side.link = mix(2, envelope.context);
      side.key = mix(side.link, envelope.sequence);
    } else {
      const bool sends = envelope.kind == format::TransferKind::send;
      side.link = mix(mix(mix(0, 1), sends ? world_rank : envelope.peer),
                      sends ? envelope.peer : world_rank);
      side.key = mix(mix(mix(side.link, envelope.context), envelope.tag), envelope.sequence);
    }
  }

  format::ProcessFile file;
  RunClock clock;
  int world_rank;
  std::vector<CellFacts> cells;
  std::map<uint32_t, int> group_sizes;
};

struct CallBatch {
  std::vector<TracedCall> calls;
  std::vector<TracedSide> sides;
};

/// Cuts one thread's trace into batches.
class TraceCutter {
 public:
  TraceCutter(const TracedRank& traced, uint32_t rank_index, uint32_t thread)
      : traced_(traced), reader_(traced.file, thread), rank_(rank_index) {}

  /// Leaves it empty at the trace's end.
  void fill(CallBatch& batch, size_t sides) {
    batch.calls.clear();
    batch.sides.clear();
    while (batch.sides.size() < sides && add_call(batch)) {
    }
  }

  uint64_t events() const { return events_; }

 private:
  bool add_call(CallBatch& batch) {
    // A polling loop is one wait, unless there is work between its polls.
    constexpr int64_t kLongestPollGapNs = 10'000;
    TracedCall& call = batch.calls.emplace_back();
    call.since_ns = last_end_ns_;
    call.rank = rank_;
    bool polling = false;
    while (const format::Event* event = reader_.next()) {
      ++events_;
      if (event->cell >= traced_.cells.size()) continue;
      const TracedRank::CellFacts& cell = traced_.cells[event->cell];
      const int64_t begin_ns = traced_.clock.ns(event->begin);
      const int64_t gap_ns = last_end_ns_ > 0 ? begin_ns - last_end_ns_ : 0;
      if (gap_ns > call.gap_ns) {
        call.gap_ns = gap_ns;
        call.gap_place = cell.edge;
      }
      if (!polling || gap_ns > kLongestPollGapNs) call.begin_ns = begin_ns;
      polling = cell.empty_poll;
      last_end_ns_ = std::max(call.begin_ns, traced_.clock.ns(event->end));
      if (event->transfers.empty()) continue;
      call.end_ns = last_end_ns_;
      call.site = cell.site;
      call.sides = event->transfers.size();
      for (const format::Envelope& envelope : event->transfers) {
        traced_.describe(envelope, batch.sides.emplace_back());
      }
      return true;
    }
    batch.calls.pop_back();
    return false;
  }

  const TracedRank& traced_;
  format::TraceReader reader_;
  uint32_t rank_;
  int64_t last_end_ns_ = 0;
  uint64_t events_ = 0;
};

/// Keeps a spare batch filled for each trace. Whoever needs one that is not ready helps to fill.
class SpareBatches {
 public:
  SpareBatches(std::deque<TraceCutter>& cutters, size_t helpers)
      : cutters_(cutters),
        sides_(
            std::clamp<size_t>(kSidesInAllBatches / std::max<size_t>(cutters.size(), 1), 64, 4096)),
        spares_(cutters.size()) {
    for (size_t trace = 0; trace < cutters.size(); ++trace) wanted_.push_back(trace);
    helpers_ = start_threads(std::min(helpers, cutters.size()), [this] {
      std::unique_lock lock(mutex_);
      while (!closed_) wanted_.empty() ? more_wanted_.wait(lock) : fill_next(lock);
    });
  }
  SpareBatches(const SpareBatches&) = delete;
  SpareBatches& operator=(const SpareBatches&) = delete;

  ~SpareBatches() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    more_wanted_.notify_all();
  }

  void swap_for_next(size_t trace, CallBatch& used) {
    std::unique_lock lock(mutex_);
    Spare& spare = spares_[trace];
    while (!spare.ready) wanted_.empty() ? filled_.wait(lock) : fill_next(lock);
    if (error_) std::rethrow_exception(error_);
    std::swap(used, spare.batch);
    if (used.calls.empty()) return;
    spare.ready = false;
    wanted_.push_back(trace);
    // Waking a thread costs more than filling a small batch.
    if (wanted_.size() * sides_ >= kSidesInAllBatches / 4 || wanted_.size() == cutters_.size()) {
      more_wanted_.notify_one();
    }
  }

 private:
  /// So few that they stay in the cache.
  static constexpr size_t kSidesInAllBatches = 1 << 13;

  struct Spare {
    CallBatch batch;
    bool ready = false;
  };

  void fill_next(std::unique_lock<std::mutex>& lock) {
    const size_t trace = wanted_.front();
    wanted_.pop_front();
    // On this thread's stack, its ends share no cache line with another batch's.
    CallBatch batch = std::move(spares_[trace].batch);
    lock.unlock();
    std::exception_ptr error;
    try {
      cutters_[trace].fill(batch, sides_);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) error_ = error;
    spares_[trace] = {std::move(batch), true};
    filled_.notify_one();
  }

  std::deque<TraceCutter>& cutters_;
  size_t sides_;
  std::mutex mutex_;
  std::condition_variable more_wanted_;
  std::condition_variable filled_;
  std::vector<Spare> spares_;
  std::deque<size_t> wanted_;
  std::exception_ptr error_;
  bool closed_ = false;
  std::vector<std::jthread> helpers_;
};

/// Merges the traces by a tournament: each inner node holds the loser of its match, so a trace that
/// has moved on plays one match a level.
class TraceTournament {
 public:
  TraceTournament(std::deque<TraceCutter>& cutters, size_t helpers)
      : spare_batches_(cutters, helpers), cursors_(cutters.size()), losers_(cutters.size()) {}

  void play(const TracedCallVisitor& visit) {
    if (cursors_.empty()) return;
    for (Player winner = play_below(1); winner.end_ns != kNever;) {
      Cursor& cursor = cursors_[winner.trace];
      const TracedCall& call = cursor.batch.calls[cursor.call++];
      visit(call, {&cursor.batch.sides[cursor.side], call.sides});
      cursor.side += call.sides;
      winner = player_of(winner.trace);
      for (size_t node = (cursors_.size() + winner.trace) / 2; node > 0; node /= 2) {
        // Swaps without a branch, since who wins cannot be predicted.
        Player& other = losers_[node];
        const int64_t swaps = -static_cast<int64_t>(other.end_ns < winner.end_ns);
        const int64_t ends = (other.end_ns ^ winner.end_ns) & swaps;
        const size_t traces = (other.trace ^ winner.trace) & swaps;
        other.end_ns ^= ends;
        other.trace ^= traces;
        winner.end_ns ^= ends;
        winner.trace ^= traces;
      }
    }
  }

 private:
  static constexpr int64_t kNever = INT64_MAX;

  struct Cursor {
    CallBatch batch;
    size_t call = 0;
    size_t side = 0;
  };

  struct Player {
    int64_t end_ns = kNever;
    size_t trace = 0;
  };

  Player player_of(size_t trace) {
    Cursor& cursor = cursors_[trace];
    if (cursor.call == cursor.batch.calls.size()) {
      spare_batches_.swap_for_next(trace, cursor.batch);
      cursor.call = cursor.side = 0;
      if (cursor.batch.calls.empty()) return {kNever, trace};
    }
    // The hardware follows only a few dozen streams.
    __builtin_prefetch(cursor.batch.calls.data() + cursor.call + 1);
    __builtin_prefetch(cursor.batch.sides.data() + cursor.side);
    return {cursor.batch.calls[cursor.call].end_ns, trace};
  }

  /// The traces are the leaves, which follow the inner nodes.
  Player play_below(size_t node) {
    if (node >= cursors_.size()) return player_of(node - cursors_.size());
    Player winner = play_below(2 * node);
    losers_[node] = play_below(2 * node + 1);
    if (losers_[node].end_ns < winner.end_ns) std::swap(winner, losers_[node]);
    return winner;
  }

  SpareBatches spare_batches_;
  std::vector<Cursor> cursors_;
  std::vector<Player> losers_;
};

}  // namespace

uint64_t feed_transfers(const format::Run& run, const std::vector<const Rank*>& ranks,
                        Places& places, unsigned threads, const TracedCallVisitor& visit) {
  std::vector<std::optional<TracedRank>> traced(ranks.size());
  for_each_in_parallel(ranks.size(), threads,
                       [&](size_t i) { traced[i].emplace(run, *ranks[i], places); });
  std::deque<TraceCutter> cutters;
  for (size_t i = 0; i < traced.size(); ++i) {
    for (const uint32_t thread : traced[i]->file.traced_threads())
      cutters.emplace_back(*traced[i], i, thread);
  }
  TraceTournament(cutters, threads - 1).play(visit);
  uint64_t events = 0;
  for (const TraceCutter& cutter : cutters) events += cutter.events();
  return events;
}

}  // namespace lagline::analysis

#include "analysis/replay/transfer_feed.h"

#include <array>
#include <bit>
#include <exception>
#include <utility>

#include "analysis/base/work_list.h"
#include "analysis/reduce/slices.h"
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
    complete_names(catalog, run.symbols);
    ProcessPlaces places(shared, catalog);
    for (const format::Cell& cell : catalog.cells) {
      cells.push_back(
          {places.site(cell.site), places.edge(cell), cell.kind == format::CellKind::empty_poll});
    }
    for (const auto& group : catalog.groups) {
      group_sizes[group.first] = group_size(catalog, group.first);
    }
  }

  format::ProcessFile file;
  RunClock clock;
  int world_rank;
  std::vector<CellFacts> cells;
  std::map<uint32_t, int> group_sizes;
};

/// The vectors are only room, so that filling them needs few checks.
struct CallBatch {
  size_t size = 0;
  std::vector<TracedCall> calls;
  std::vector<TracedSide> sides;
  /// The calls' ends once more, where the merging finds them in few cache lines.
  std::vector<int64_t> ends_ns;
};

/// Cuts one thread's trace into batches.
class alignas(64) TraceCutter {
 public:
  TraceCutter(const TracedRank& traced, uint32_t rank_index, uint32_t thread)
      : traced_(traced), reader_(traced.file, thread), rank_(rank_index) {}

  /// Leaves it empty at the trace's end.
  [[gnu::flatten]] void fill(CallBatch& batch, size_t wanted_sides) {
    batch.calls.resize(wanted_sides);
    batch.ends_ns.resize(wanted_sides);
    size_t calls = 0;
    size_t sides = 0;
    for (; sides < wanted_sides; ++calls) {
      const std::span<const format::Envelope> transfers = read_call(batch.calls[calls]);
      if (transfers.empty()) break;
      batch.ends_ns[calls] = last_end_ns_;
      if (sides + transfers.size() > batch.sides.size()) {
        batch.sides.resize(wanted_sides + transfers.size());
      }
      for (const format::Envelope& envelope : transfers) describe(envelope, batch.sides[sides++]);
    }
    batch.size = calls;
    const TracedSide* next = batch.sides.data();
    for (TracedCall& call : std::span(batch.calls).first(calls)) {
      call.sides = std::exchange(next, next + call.side_count);
    }
  }

  uint64_t events() const { return events_; }

 private:
  /// Returns what the call completed, which is nothing only at the trace's end.
  std::span<const format::Envelope> read_call(TracedCall& call) {
    // A polling loop is one wait, unless there is work between its polls.
    constexpr int64_t kLongestPollGapNs = 10'000;
    call.since_ns = last_end_ns_;
    call.gap_ns = 0;
    call.gap_place = 0;
    bool polling = false;
    for (format::Event event; reader_.read(event);) {
      ++events_;
      if (event.cell >= cells_.size()) continue;
      const TracedRank::CellFacts& cell = cells_[event.cell];
      const int64_t begin_ns = clock_.ns(event.begin);
      const int64_t gap_ns = last_end_ns_ > 0 ? begin_ns - last_end_ns_ : 0;
      if (gap_ns > call.gap_ns) {
        call.gap_ns = gap_ns;
        call.gap_place = cell.edge;
      }
      if (!polling || gap_ns > kLongestPollGapNs) call.begin_ns = begin_ns;
      polling = cell.empty_poll;
      last_end_ns_ = std::max(call.begin_ns, clock_.ns(event.end));
      if (event.transfers.empty()) continue;
      call.end_ns = last_end_ns_;
      call.site = cell.site;
      call.rank = rank_;
      call.side_count = event.transfers.size();
      return event.transfers;
    }
    return {};
  }

  void describe(const format::Envelope& envelope, TracedSide& side) {
    using format::mix;
    const auto joined = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
    side.posted_ns = clock_.ns(envelope.posted);
    side.kind = envelope.kind;
    if (envelope.kind == format::TransferKind::collective) {
      side.members = size_of_group(envelope.group);
      side.link = mix(mix(0, 2), envelope.context);
      side.key = mix(side.link, envelope.sequence);
    } else {
      const bool sends = envelope.kind == format::TransferKind::send;
      side.link = mix(mix(0, 1), sends ? joined(world_rank_, envelope.peer)
                                       : joined(envelope.peer, world_rank_));
      side.key = mix(mix(side.link, joined(envelope.context, envelope.tag)), envelope.sequence);
    }
  }

  uint32_t size_of_group(uint32_t group) {
    if (last_group_.first != group) {
      const auto found = traced_.group_sizes.find(group);
      last_group_ = {group, found != traced_.group_sizes.end() ? found->second : 0};
    }
    return last_group_.second;
  }

  const TracedRank& traced_;
  const std::span<const TracedRank::CellFacts> cells_ = traced_.cells;
  const RunClock clock_ = traced_.clock;
  const int world_rank_ = traced_.world_rank;
  format::TraceReader reader_;
  uint32_t rank_;
  std::pair<int64_t, uint32_t> last_group_ = {-1, 0};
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
    // Without helpers, spares would only crowd the cache.
    if (helpers_.empty()) return cutters_[trace].fill(used, sides_);
    std::unique_lock lock(mutex_);
    Spare& spare = spares_[trace];
    while (!spare.ready) wanted_.empty() ? filled_.wait(lock) : fill_next(lock);
    if (error_) std::rethrow_exception(error_);
    std::swap(used, spare.batch);
    if (used.size == 0) return;
    spare.ready = false;
    wanted_.push_back(trace);
    // Waking a thread costs more than filling a small batch.
    if (wanted_.size() * sides_ >= kSidesInAllBatches / 4 || wanted_.size() == cutters_.size()) {
      more_wanted_.notify_one();
    }
  }

 private:
  /// So few that they stay in the cache.
  static constexpr size_t kSidesInAllBatches = 1 << 14;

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
      : spare_batches_(cutters, helpers),
        batches_(cutters.size()),
        cursors_(cutters.size()),
        losers_(cutters.size()),
        trace_mask_(std::bit_ceil(cutters.size()) - 1) {}

  /// Calls are visited some matches after they have won. By then they are in the cache, and the
  /// processor can play a match while it visits.
  void play(const TracedCallVisitor& visit) {
    if (cursors_.empty()) return;
    std::array<const TracedCall*, 2 * kAhead> won;
    size_t wins = 0;
    size_t visits = 0;
    const uint64_t mask = trace_mask_;
    for (Player winner = play_below(1); winner != kNever;) {
      const size_t trace = winner & mask;
      Cursor& cursor = cursors_[trace];
      // The hardware follows only a few dozen streams.
      __builtin_prefetch(cursor.call);
      __builtin_prefetch(cursor.end_ns + 8);
      won[wins++ % won.size()] = cursor.call++;
      if (++cursor.end_ns == cursor.limit) [[unlikely]] {
        while (visits < wins) visit(*won[visits++ % won.size()]);
        winner = player_of_next_batch(trace);
      } else {
        winner = player(*cursor.end_ns, trace);
      }
      for (size_t node = (cursors_.size() + trace) / 2; node > 0; node /= 2) {
        // Swaps without a branch, since who wins cannot be predicted. In a tie, the winner stays.
        const Player other = losers_[node];
        const Player change = (other ^ winner) & -static_cast<Player>((other | mask) < winner);
        losers_[node] = other ^ change;
        winner ^= change;
      }
      if (wins - visits < kAhead) continue;
      __builtin_prefetch(won[(visits + kAhead / 2) % won.size()]->sides);
      visit(*won[visits++ % won.size()]);
    }
  }

 private:
  /// The end of a trace's next call, above the trace's number. Beyond 512 traces, the last bits
  /// of the time give way.
  using Player = uint64_t;
  static constexpr Player kNever = UINT64_MAX;
  static constexpr size_t kAhead = 8;

  struct Cursor {
    const TracedCall* call = nullptr;
    const int64_t* end_ns = nullptr;
    const int64_t* limit = nullptr;
  };

  Player player(uint64_t end_ns, size_t trace) const {
    return (end_ns << std::countl_zero(uint64_t{kLongestNs}) & ~trace_mask_) | trace;
  }

  Player player_of_next_batch(size_t trace) {
    CallBatch& batch = batches_[trace];
    spare_batches_.swap_for_next(trace, batch);
    cursors_[trace] = {batch.calls.data(), batch.ends_ns.data(), batch.ends_ns.data() + batch.size};
    return batch.size > 0 ? player(batch.ends_ns[0], trace) : kNever;
  }

  /// The traces are the leaves, which follow the inner nodes.
  Player play_below(size_t node) {
    if (node >= cursors_.size()) return player_of_next_batch(node - cursors_.size());
    const Player left = play_below(2 * node);
    const Player right = play_below(2 * node + 1);
    const bool swaps = (right | trace_mask_) < left;
    losers_[node] = swaps ? left : right;
    return swaps ? right : left;
  }

  SpareBatches spare_batches_;
  std::vector<CallBatch> batches_;
  std::vector<Cursor> cursors_;
  std::vector<Player> losers_;
  const uint64_t trace_mask_;
};

}  // namespace

FedTraces feed_transfers(const format::Run& run, const std::vector<const Rank*>& ranks,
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
  FedTraces fed;
  for (const TraceCutter& cutter : cutters) fed.events += cutter.events();
  for (const auto& rank : traced) fed.damaged_blocks.push_back(rank->file.damaged_blocks());
  return fed;
}

}  // namespace lagline::analysis

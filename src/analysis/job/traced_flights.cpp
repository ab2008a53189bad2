#include "analysis/job/traced_flights.h"

#include <queue>

#include "analysis/base/work_list.h"
#include "format/catalog.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

constexpr uint32_t kNoHost = UINT32_MAX;

struct Correspondent {
  /// Negative unless it is a traced MPI process.
  int32_t rank = -1;
  uint32_t host = kNoHost;
  uint64_t step = 0;
  uint64_t to_run_ns = 0;
  /// Whom it sent to. A negative one stands for anybody.
  std::vector<int32_t> receivers;
};

Correspondent read_correspondent(const format::Run& run, size_t index) try {
  const format::ProcessFile file = run.open(index);
  if (file.traced_threads().empty()) return {};
  const format::Catalog catalog = format::read_catalog(file);
  if (!catalog.process || !catalog.world) return {};
  const std::vector<format::HostClock>& hosts = run.clocks.hosts;
  const auto host = std::partition_point(hosts.begin(), hosts.end(), [&](const auto& each) {
    return each.host < catalog.process->host;
  });
  if (host == hosts.end() || host->host != catalog.process->host) return {};
  // Unsigned, so that a forged offset wraps.
  Correspondent found{catalog.world->rank, static_cast<uint32_t>(host - hosts.begin()),
                      format::hash_text(catalog.process->step),
                      uint64_t{0} + catalog.process->unix_offset_ns - run.manifest.start_unix_ns};
  for (const format::Cell& cell : catalog.cells) {
    const bool sent = cell.kind == format::CellKind::send || cell.kind == format::CellKind::sent;
    if ((sent && cell.peer >= 0) || cell.peer == format::kOtherPeers) {
      found.receivers.push_back(cell.peer);
    }
  }
  std::vector<int32_t>& all = found.receivers;
  std::sort(all.begin(), all.end());
  all = std::vector(all.begin(), std::unique(all.begin(), all.end()));
  return found;
} catch (const std::runtime_error&) {
  // The analysis meets the same file, and reports it.
  return {};
}

/// The traced ranks of one launch.
class Launch {
 public:
  void add(size_t file, const Correspondent& member) {
    constexpr int32_t kMostRanks = 1 << 22;
    if (member.rank >= kMostRanks) return;
    members_.emplace_back(file, &member);
    hosts_.resize(std::max<size_t>(hosts_.size(), member.rank + 1), kNoHost);
    hosts_[member.rank] = member.host;
  }

  void time_messages(const format::Run& run, Flights& flights) {
    open_traces(run);
    // Each trace is read a little ahead of the others, so few sides wait for their partner.
    using Turn = std::pair<int64_t, size_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    for (size_t trace = 0; trace < traces_.size(); ++trace) turns.emplace(INT64_MIN, trace);
    while (!turns.empty()) {
      const size_t trace = turns.top().second;
      turns.pop();
      if (const std::optional<int64_t> reached_ns = read_some(traces_[trace], flights)) {
        turns.emplace(*reached_ns, trace);
      }
    }
  }

 private:
  struct Trace {
    const Correspondent* member;
    format::TraceReader reader;
  };

  struct Waiting {
    int64_t time_ns = 0;
    bool sends = false;
  };

  bool is_far(const Correspondent& member, int32_t peer) const {
    return static_cast<size_t>(peer) < hosts_.size() && hosts_[peer] != member.host &&
           hosts_[peer] != kNoHost;
  }

  void open_traces(const format::Run& run) {
    std::vector<bool> wanted(hosts_.size());
    bool all = false;
    for (const auto& [file, member] : members_) {
      for (const int32_t peer : member->receivers) {
        all = all || peer < 0;
        if (is_far(*member, peer)) wanted[peer] = wanted[member->rank] = true;
      }
    }
    for (const auto& [index, member] : members_) {
      if (!all && !wanted[member->rank]) continue;
      const format::ProcessFile& file = files_.emplace_back(run.open(index));
      for (const uint32_t thread : file.traced_threads()) {
        traces_.push_back({member, format::TraceReader(file, thread)});
      }
    }
  }

  /// Returns how far the trace has come, unless it has ended.
  [[gnu::flatten]] std::optional<int64_t> read_some(Trace& trace, Flights& flights) {
    constexpr int kEvents = 64;
    const Correspondent& member = *trace.member;
    int64_t end_ns = 0;
    for (int i = 0; i < kEvents; ++i) {
      format::Event event;
      if (!trace.reader.read(event)) return std::nullopt;
      end_ns = static_cast<int64_t>(member.to_run_ns + event.end);
      for (const format::Envelope& envelope : event.transfers) {
        if (envelope.kind < format::TransferKind::collective && envelope.context != 0 &&
            is_far(member, envelope.peer)) {
          add_side(member, envelope, end_ns, flights);
        }
      }
    }
    return end_ns;
  }

  void add_side(const Correspondent& member, const format::Envelope& envelope, int64_t end_ns,
                Flights& flights) {
    using format::mix;
    constexpr size_t kMostUnmatched = 1 << 20;
    const bool sends = envelope.kind == format::TransferKind::send;
    const int32_t from = sends ? member.rank : envelope.peer;
    const int32_t to = sends ? envelope.peer : member.rank;
    const uint64_t key =
        mix(mix(mix(mix(mix(1, from), to), envelope.context), envelope.tag), envelope.sequence);
    const auto own_ns = sends ? static_cast<int64_t>(member.to_run_ns + envelope.posted) : end_ns;
    const std::optional<Waiting> other = unmatched_.take_or_add(key, {own_ns, sends});
    if (other && other->sends != sends) {
      const double sent_ns = sends ? own_ns : other->time_ns;
      const double received_ns = sends ? other->time_ns : own_ns;
      flights.add({hosts_[from], hosts_[to]}, sent_ns * 1e-9, (received_ns - sent_ns) * 1e-9);
    }
    if (unmatched_.size() > kMostUnmatched) unmatched_ = {};
  }

  /// With their files.
  std::vector<std::pair<size_t, const Correspondent*>> members_;
  /// By rank.
  std::vector<uint32_t> hosts_;
  std::deque<format::ProcessFile> files_;
  std::vector<Trace> traces_;
  KeyTable<Waiting> unmatched_;
};

}  // namespace

void add_traced_flights(const format::Run& run, Flights& flights) {
  std::vector<Correspondent> all(run.process_files.size());
  for_each_in_parallel(all.size(), usable_cores(),
                       [&](size_t file) { all[file] = read_correspondent(run, file); });
  std::map<uint64_t, Launch> launches;
  for (size_t file = 0; file < all.size(); ++file) {
    if (all[file].rank >= 0) launches[all[file].step].add(file, all[file]);
  }
  for (; !launches.empty(); launches.erase(launches.begin())) {
    launches.begin()->second.time_messages(run, flights);
  }
}

}  // namespace lagline::analysis

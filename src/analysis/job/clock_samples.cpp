#include "analysis/job/clock_samples.h"

#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "analysis/base/work_list.h"
#include "format/catalog.h"
#include "format/hash.h"
#include "format/timeline_records.h"

namespace lagline::analysis {
namespace {

using format::TransferKind;

/// One process's side of a message or of a collective, by its host's clock.
struct Meeting {
  /// The same on all sides.
  uint64_t key = 0;
  uint32_t hash = 0;
  uint32_t host = 0;
  int32_t peer = 0;
  TransferKind kind = TransferKind::send;
  float duration_s = 0;
  double posted_s = 0;
  double done_s = 0;
};

struct ClockSource {
  bool readable = false;
  bool traced = false;
  bool is_read = false;
  std::string host_name;
  uint32_t host = 0;
  uint64_t step = 0;
  int32_t launcher_rank = -1;
  uint64_t to_run_ns = 0;
  double start_s = 0;
  double end_s = 0;
  std::vector<Meeting> meetings;

  /// Unsigned, so that a forged offset wraps.
  double seconds(format::Time instant) const {
    return static_cast<int64_t>(to_run_ns + instant) * 1e-9;
  }
};

/// Whether no member can leave the call before all have entered it. An empty one may be skipped.
bool synchronises(std::string_view call, uint64_t bytes) {
  constexpr std::string_view kAllToAll[] = {
      "MPI_Allreduce",   "MPI_Allgather",   "MPI_Alltoall",  "MPI_Reduce_scatter_block",
      "ncclAllReduce",   "ncclAllGather",   "ncclAlltoAll",  "ncclReduceScatter",
      "gloo::allreduce", "gloo::allgather", "gloo::alltoall"};
  return call == "MPI_Barrier" || call == "gloo::barrier" ||
         (bytes > 0 && std::ranges::count(kAllToAll, call) > 0);
}

uint64_t meeting_key(const format::Envelope& envelope, uint64_t step, int32_t rank) {
  using format::mix;
  const uint64_t key = mix(mix(step, envelope.context), envelope.sequence);
  if (envelope.kind == TransferKind::collective) return mix(key, envelope.group);
  const bool sends = envelope.kind == TransferKind::send;
  return mix(mix(mix(key, envelope.tag), sends ? rank : envelope.peer),
             sends ? envelope.peer : rank);
}

void read_identity(const format::Run& run, size_t index, ClockSource& source) try {
  const format::ProcessFile file = run.open(index);
  file.read_first_block([&](const format::RawRecord& raw) {
    const std::optional<format::Process> process = raw.as<format::Process>();
    if (!process) return;
    source = {.readable = true,
              .traced = process->traced,
              .host_name = std::string(process->host),
              .step = format::hash_text(process->step),
              .launcher_rank = process->launcher_rank,
              .to_run_ns = uint64_t{0} + process->unix_offset_ns - run.manifest.start_unix_ns};
    source.start_s = source.seconds(process->start);
    source.end_s = std::max(source.start_s, source.seconds(file.last_write_ns()));
  });
} catch (const std::runtime_error&) {
  // The analysis meets the same file, and reports it.
}

/// Keeps the lowest hashes, as the recorder does, so that the other sides keep the same ones.
void read_meetings(const format::Run& run, size_t index, size_t most, ClockSource& source) try {
  const format::ProcessFile file = run.open(index);
  const format::Catalog catalog = format::read_catalog(file);
  if (!catalog.world && catalog.communicators.size() == 0) return;
  uint32_t threshold = UINT32_MAX;
  file.read(format::Stream::timeline, [&](const format::RawRecord& raw) {
    if (raw.type() != format::Transfer::kType) return;
    const format::Transfer transfer = *raw.as<format::Transfer>();
    const format::Envelope& envelope = transfer.envelope;
    const uint32_t hash = format::sample_hash(envelope.context, envelope.sequence);
    const format::ExchangeKind& exchange = catalog.exchanges[transfer.exchange];
    const bool is_exchange = transfer.exchange != 0;
    const int32_t rank = is_exchange ? catalog.communicators[exchange.communicator].rank
                                     : catalog.world.value_or(format::World{}).rank;
    const format::Name& name =
        is_exchange ? catalog.names[exchange.name] : catalog.name_of_site(transfer.site);
    const bool useful =
        envelope.kind == TransferKind::collective
            ? synchronises(name.text, envelope.bytes)
            : envelope.kind < TransferKind::collective && envelope.peer >= 0 && rank >= 0;
    if (!useful || envelope.context == 0 || hash >= threshold) return;
    const double posted_s = source.seconds(envelope.posted);
    const double duration_s = std::max<int64_t>(transfer.duration, 0) * 1e-9;
    source.meetings.push_back({meeting_key(envelope, source.step, rank), hash, source.host,
                               envelope.peer, envelope.kind, static_cast<float>(duration_s),
                               posted_s, posted_s + transfer.delay * 1e-9 + duration_s});
    if (source.meetings.size() < most) return;
    threshold /= 2;
    std::erase_if(source.meetings, [&](const Meeting& each) { return each.hash >= threshold; });
  });
} catch (const std::runtime_error&) {
}

class ClockSampler {
 public:
  explicit ClockSampler(const format::Run& run) : run_(run), sources_(run.process_files.size()) {
    for_each_in_parallel(sources_.size(), usable_cores(),
                         [&](size_t file) { read_identity(run, file, sources_[file]); });
    number_hosts();
  }

  ClockSamples sample() && {
    constexpr size_t kFewFiles = 64;
    if (samples_.hosts.size() < 2) return std::move(samples_);
    if (sources_.size() > kFewFiles) {
      read(first_ranks());
      read(far_peers());
      match();
      // A job that exchanges nothing has nothing more to show.
      const auto silent = [](const ClockSource& source) { return source.meetings.empty(); };
      if (all_hosts_linked() || std::all_of(sources_.begin(), sources_.end(), silent)) {
        return std::move(samples_);
      }
    }
    std::vector<size_t> all(sources_.size());
    std::iota(all.begin(), all.end(), 0);
    read(all);
    match();
    return std::move(samples_);
  }

 private:
  void number_hosts() {
    std::map<std::string, uint32_t> numbers;
    for (const ClockSource& source : sources_) {
      if (source.readable) numbers[source.host_name];
    }
    for (auto& [name, number] : numbers) {
      number = samples_.hosts.size();
      samples_.hosts.push_back({name});
    }
    for (size_t file = 0; file < sources_.size(); ++file) {
      ClockSource& source = sources_[file];
      if (!source.readable) continue;
      samples_.traced = samples_.traced || source.traced;
      SampledHost& host = samples_.hosts[source.host = numbers[source.host_name]];
      if (source.launcher_rank >= 0)
        host.first_rank = std::min(host.first_rank, source.launcher_rank);
      host.start_s = std::min(host.start_s, source.start_s);
      host.end_s = std::max(host.end_s, source.end_s);
      files_of_rank_[{source.step, source.launcher_rank}].push_back(file);
    }
  }

  /// The files of each host's lowest rank in each launch.
  std::vector<size_t> first_ranks() const {
    std::set<std::pair<uint64_t, uint32_t>> seen;
    std::vector<size_t> chosen;
    for (const auto& [rank, files] : files_of_rank_) {
      if (seen.emplace(rank.first, sources_[files[0]].host).second) {
        chosen.insert(chosen.end(), files.begin(), files.end());
      }
    }
    return chosen;
  }

  /// For each process read so far, the files of its peers on the few hosts that it meets most.
  std::vector<size_t> far_peers() const {
    constexpr size_t kMostHosts = 3;
    std::vector<size_t> chosen;
    for (const ClockSource& source : sources_) {
      std::map<int32_t, int> counts;
      for (const Meeting& meeting : source.meetings) ++counts[meeting.peer];
      std::set<std::pair<int, int32_t>> busiest;
      for (const auto& [peer, count] : counts) busiest.emplace(-count, peer);
      std::set<uint32_t> hosts = {source.host};
      for (const auto& [count, peer] : busiest) {
        const auto files = files_of_rank_.find({source.step, peer});
        if (peer < 0 || files == files_of_rank_.end() || hosts.size() > kMostHosts) continue;
        if (!hosts.insert(sources_[files->second[0]].host).second) continue;
        chosen.insert(chosen.end(), files->second.begin(), files->second.end());
      }
    }
    return chosen;
  }

  void read(std::vector<size_t> files) {
    constexpr size_t kMeetingsInAll = 1'000'000;
    std::erase_if(files, [&](size_t file) {
      return !sources_[file].readable || std::exchange(sources_[file].is_read, true);
    });
    const size_t most = std::max<size_t>(kMeetingsInAll / (files.size() + 1), 64);
    for_each_in_parallel(files.size(), usable_cores(), [&](size_t i) {
      read_meetings(run_, files[i], most, sources_[files[i]]);
    });
  }

  void match() {
    std::vector<const Meeting*> all;
    for (const ClockSource& source : sources_) {
      for (const Meeting& meeting : source.meetings) all.push_back(&meeting);
    }
    std::stable_sort(all.begin(), all.end(), [](const Meeting* a, const Meeting* b) {
      return std::pair(a->key, a->host) < std::pair(b->key, b->host);
    });
    samples_.links.clear();
    for (size_t first = 0, end = 0; first < all.size(); first = end) {
      while (end < all.size() && all[end]->key == all[first]->key) ++end;
      if (all[first]->kind == TransferKind::collective) {
        add_collective({all.data() + first, end - first});
      } else if (end - first == 2 && all[first]->kind != all[first + 1]->kind) {
        const bool sender_first = all[first]->kind == TransferKind::send;
        add_order(*all[first + (sender_first ? 0 : 1)], *all[first + (sender_first ? 1 : 0)]);
      }
    }
    for (auto& [hosts, link] : samples_.links) {
      for (auto* points : {&link.ceilings, &link.floors, &link.exits}) {
        std::sort(points->begin(), points->end(),
                  [](const OffsetPoint& a, const OffsetPoint& b) { return a.at_s < b.at_s; });
      }
    }
  }

  /// `from` was posted before `to` was done.
  void add_order(const Meeting& from, const Meeting& to) {
    const float quickest_s = std::min(from.duration_s, to.duration_s);
    if (from.host < to.host) {
      samples_.links[{from.host, to.host}].ceilings.push_back(
          {from.posted_s, to.done_s - from.posted_s, to.duration_s, quickest_s});
    } else if (to.host < from.host) {
      samples_.links[{to.host, from.host}].floors.push_back(
          {to.done_s, from.posted_s - to.done_s, to.duration_s, quickest_s});
    }
  }

  /// Links each host to the first, by the latest entry and the earliest exit of its members.
  void add_collective(std::span<const Meeting* const> members) {
    std::vector<Meeting> hosts;
    float shortest_s = INFINITY;
    for (const Meeting* member : members) {
      if (hosts.empty() || hosts.back().host != member->host) hosts.push_back(*member);
      hosts.back().posted_s = std::max(hosts.back().posted_s, member->posted_s);
      hosts.back().done_s = std::min(hosts.back().done_s, member->done_s);
      shortest_s = std::min(shortest_s, member->duration_s);
    }
    // Two launches that share a name count their collectives alike.
    const auto disjoint = [](const Meeting& host) { return host.posted_s > host.done_s; };
    if (std::any_of(hosts.begin(), hosts.end(), disjoint)) return;
    for (const Meeting& host : std::span(hosts).subspan(1)) {
      add_order(hosts[0], host);
      add_order(host, hosts[0]);
      samples_.links[{hosts[0].host, host.host}].exits.push_back(
          {hosts[0].done_s, host.done_s - hosts[0].done_s, host.duration_s, shortest_s});
    }
  }

  bool all_hosts_linked() const {
    std::vector<uint32_t> leaders(samples_.hosts.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](uint32_t host) {
      while (leaders[host] != host) host = leaders[host] = leaders[leaders[host]];
      return host;
    };
    size_t groups = leaders.size();
    for (const auto& [hosts, link] : samples_.links) {
      const uint32_t first = leader_of(hosts.first);
      const uint32_t second = leader_of(hosts.second);
      if (first != second) --groups;
      leaders[second] = first;
    }
    return groups == 1;
  }

  const format::Run& run_;
  std::vector<ClockSource> sources_;
  /// By launch and the launcher's rank. Helper processes have their rank's.
  std::map<std::pair<uint64_t, int32_t>, std::vector<size_t>> files_of_rank_;
  ClockSamples samples_;
};

}  // namespace

ClockSamples sample_clocks(const format::Run& run) { return ClockSampler(run).sample(); }

}  // namespace lagline::analysis

#include "analysis/reduce/totals.h"

#include <tuple>
#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

using format::CellKind;

class CallTable {
 public:
  Call& operator[](const format::Name& name) {
    const auto [slot, is_new] = calls_.try_emplace({name.domain, name.text});
    if (is_new) {
      slot->second = {.domain = name.domain, .role = name.role, .name = std::string(name.text)};
    }
    return slot->second;
  }

  std::vector<Call> take() {
    std::vector<Call> calls;
    for (auto& [key, call] : calls_) {
      if (call.count > 0 || call.time_s > 0) calls.push_back(std::move(call));
    }
    return calls;
  }

 private:
  std::map<std::pair<Domain, std::string_view>, Call> calls_;
};

std::vector<Call> calls_of(const format::Catalog& catalog) {
  CallTable calls;
  std::vector<double> within_s(catalog.regions.size());
  for (const format::Cell& cell : catalog.cells) {
    if (cell.id == 0) continue;
    const format::Sums total = plausible(catalog.totals[cell.id]);
    if (format::is_step(cell.kind) && cell.region < within_s.size()) {
      const int64_t call_ns = cell.kind == CellKind::paused ? 0 : total.call;
      within_s[cell.region] += (total.gap + call_ns) * kSecondsPerNs;
    }
    const format::Name& name = catalog.name_of_site(cell.site);
    if (name.id == 0 || cell.kind == CellKind::region_end) continue;
    // A region counts when it begins, so that one that never ended is there too.
    Call& call = calls[name];
    call.count += total.count;
    call.untimed += cell.kind == CellKind::estimated ? total.count : 0;
    call.bytes += total.bytes;
    if (cell.kind != CellKind::estimated || cell.region >= within_s.size() ||
        !is_recursion(catalog, name, cell.region))
      call.time_s += total.call * kSecondsPerNs;
  }
  for (uint32_t id = within_s.size(); id-- > 1;) {
    const format::Region& region = catalog.regions[id];
    if (catalog.names[region.name].id == 0) continue;
    within_s[region.parent] += within_s[id];
    if (!is_recursion(catalog, catalog.names[region.name], region.parent))
      calls[catalog.names[region.name]].time_s += within_s[id];
  }
  return calls.take();
}

std::vector<Message> messages_of(const format::Catalog& catalog) {
  std::map<int, Message> by_peer;
  for (const format::Cell& cell : catalog.cells) {
    const format::Sums& total = catalog.totals[cell.id];
    const bool sent = cell.kind == CellKind::send || cell.kind == CellKind::sent;
    if (!sent || cell.peer < 0 || total.count == 0) continue;
    Message& message = by_peer[cell.peer];
    message.to = cell.peer;
    message.count += total.count;
    message.bytes += total.bytes;
  }
  std::vector<Message> messages;
  messages.reserve(by_peer.size());
  for (const auto& [peer, message] : by_peer) messages.push_back(message);
  return messages;
}

double& part_for(TimeSplit& split, const format::Name& name) {
  if (name.role == Role::setup) return split.setup_s;
  if (name.role == Role::io || name.domain == Domain::io) return split.io_s;
  if (is_between_ranks(name.domain)) return split.communication_s;
  if (name.domain == Domain::cuda && name.role == Role::local) return split.gpu_calls_s;
  const bool waits = use_of(name, CellKind::call) == Use::wait;
  return waits ? split.sync_s : split.compute_s;
}

/// A thread waits for an exchange in a call that waits for its GPU or for Gloo's threads. A launch
/// does so too, once the GPU's queue is full.
void count_as_communication(double waited_s, TimeSplit& time) {
  for (double* part_s : {&time.sync_s, &time.gpu_calls_s}) {
    const double moved_s = std::min(waited_s, *part_s);
    *part_s -= moved_s;
    waited_s -= moved_s;
    time.communication_s += moved_s;
  }
}

/// Chooses as main the thread with most MPI calls, else the first if it drives a GPU or Gloo, else
/// the first that computes for a good part of what the busiest does.
void choose_main_thread(const std::map<uint32_t, uint64_t>& mpi_calls,
                        std::map<uint32_t, uint64_t> cuda_calls,
                        const std::map<uint32_t, double>& busy_s, Process& process) {
  if (!mpi_calls.empty()) {
    process.main_thread = heaviest(mpi_calls);
  } else if (process.uses(Domain::gloo) ||
             (cuda_calls.contains(0) && cuda_calls[0] >= cuda_calls[heaviest(cuda_calls)] / 20)) {
    process.main_thread = 0;
  } else if (!busy_s.empty()) {
    const double most_s = busy_s.at(heaviest(busy_s));
    process.main_thread = std::find_if(busy_s.begin(), busy_s.end(), [&](const auto& entry) {
                            return entry.second >= most_s / 4;
                          })->first;
  }
}

/// The time that a thread's steps hold, less that of a call that is still open.
struct Stepped {
  double all_s = 0;
  double awake_s = 0;
  double open_s = 0;
};

/// Before its first call and after its last, a thread that is awake computes. That ends at
/// `until_s`, where a call begins that does not end.
void add_time_outside_steps(std::span<const Look> looks, double until_s, const Stepped& stepped,
                            TimeSplit& time) {
  double span_s = 0, blocked_s = 0;
  for (const Look& look : looks) {
    const double later_s = std::max(0.0, look.end_s - std::max(look.start_s, until_s));
    span_s += look.end_s - look.start_s - later_s;
    blocked_s += std::max(0.0, look.blocked_s - later_s);
  }
  const double outside_s = std::max(0.0, span_s - stepped.all_s);
  const double awake_s = std::clamp(span_s - blocked_s - stepped.awake_s, 0.0, outside_s);
  time.compute_s += awake_s;
  time.asleep_s += outside_s - awake_s;
  // Without the times of context switches, sleep is known only as a sum.
  const double placed_s = time.asleep_s + time.in_calls_s() - stepped.open_s;
  const double unplaced_s = std::clamp(blocked_s - placed_s, 0.0, time.compute_s);
  time.compute_s -= unplaced_s;
  time.asleep_s += unplaced_s;
}

void add_threads(const format::Catalog& catalog, const Looks& looks,
                 const OpenCallTimes& open_calls, RunClock clock, Process& process) {
  std::map<uint32_t, Thread> threads;
  std::map<uint32_t, uint64_t> mpi_calls, cuda_calls;
  // Work and I/O outside the observer's looks, which may miss most of a short process.
  double unseen_s = 0;
  std::map<uint32_t, Stepped> stepped;
  for (const auto& [thread, open_s] : open_calls) stepped[thread] = {-open_s, -open_s, open_s};
  for (const format::Cell& cell : catalog.cells) {
    if (cell.id == 0) continue;
    const format::Name& name = catalog.name_of_site(cell.site);
    if (name.id != 0) process.domains |= 1U << static_cast<int>(name.domain);
    const format::Sums total = plausible(catalog.totals[cell.id]);
    if (cell.kind == CellKind::estimated) {
      threads[cell.thread].calls += total.count;
      if (name.domain == Domain::mpi) mpi_calls[cell.thread] += total.count;
    }
    if (!format::is_step(cell.kind)) continue;
    Thread& thread = threads[cell.thread];
    stepped[cell.thread].awake_s +=
        (total.gap + total.call - total.gap_blocked_ns - total.call_blocked_ns) * kSecondsPerNs;
    stepped[cell.thread].all_s += (total.gap + total.call) * kSecondsPerNs;
    const bool polling = cell.kind == CellKind::empty_poll && cell.from == cell.site;
    const int64_t asleep_ns = std::min(total.gap_blocked_ns, total.gap);
    thread.time.compute_s += (total.gap - asleep_ns) * kSecondsPerNs;
    thread.time.asleep_s += polling ? 0 : asleep_ns * kSecondsPerNs;
    if (looks.empty() || cell.thread == 0)
      unseen_s += (total.gap + (name.role == Role::io ? total.call : 0)) * kSecondsPerNs;
    if (name.id == 0) continue;
    thread.calls += total.count;
    part_for(thread.time, name) += (total.call + (polling ? asleep_ns : 0)) * kSecondsPerNs;
    if (name.domain == Domain::mpi) mpi_calls[cell.thread] += total.count;
    if (name.domain == Domain::cuda) cuda_calls[cell.thread] += total.count;
  }
  for (const format::Thread& thread : catalog.threads) {
    if (thread.tid != 0) threads[thread.thread];
  }

  std::map<uint32_t, double> busy_s;
  std::map<uint32_t, std::pair<double, double>> probes;
  for (const auto& [number, thread] : threads) busy_s[number] = thread.time.compute_s;
  for (const auto& [number, seen] : looks) {
    if (seen.empty()) continue;
    double span_s = 0, preempted_s = 0, blocked_s = 0, cpu_s = 0;
    for (const Look& look : seen) {
      span_s += look.end_s - look.start_s;
      preempted_s += look.preempted_s;
      blocked_s += look.blocked_s;
      cpu_s += look.cpu_s;
      probes[number].first += look.probes * look.mean_probe_ns;
      probes[number].second += look.probes;
    }
    threads[number].preempted_s = preempted_s;
    threads[number].blocked_s = blocked_s;
    const format::ThreadState& state = catalog.states[number];
    const double until_s =
        state.open_site == 0 ? INFINITY : clock.seconds(std::max(state.open_since, state.last_end));
    add_time_outside_steps(seen, until_s, stepped[number], threads[number].time);
    busy_s[number] = std::max(0.0, span_s - blocked_s);
    process.on_core_s += cpu_s > 0 ? cpu_s : std::max(0.0, span_s - blocked_s - preempted_s);
    if (number == 0) unseen_s -= span_s;
  }
  process.on_core_s += std::max(0.0, unseen_s);

  choose_main_thread(mpi_calls, std::move(cuda_calls), busy_s, process);
  count_as_communication(process.exchanges.waited_elsewhere_s, threads[process.main_thread].time);
  for (auto& [number, thread] : threads) {
    const format::Thread& record = catalog.threads[number];
    thread.thread = number;
    thread.tid = record.tid;
    thread.start_s = record.start * kSecondsPerNs;
    thread.name = record.name;
    thread.affinity = record.affinity;
    process.threads.push_back(thread);
  }
  process.rank.time = threads[process.main_thread].time;
  process.rank.preempted_s = threads[process.main_thread].preempted_s;
  const auto [probe_ns, count] = probes[process.main_thread];
  if (count > 0) process.rank.mean_probe_ns = probe_ns / count;
}

Fragments fragments_of(const FragmentClass& of) {
  Fragments fragments{.count = of.count,
                      .time_s = of.time_ns * kSecondsPerNs,
                      .preempted_s = of.preempted_ns * kSecondsPerNs};
  fragments.trusted_s = of.trusted ? std::min(of.time_ns, of.seen_ns) * kSecondsPerNs : 0;
  of.durations.for_each([&](double duration_ns, double weight) {
    const double duration_s = duration_ns * kSecondsPerNs;
    fragments.sampled += weight;
    fragments.sampled_s += weight * duration_s;
    fragments.sampled_s2 += weight * duration_s * duration_s;
  });
  return fragments;
}

void add_graph(const format::Catalog& catalog, const Classes& classes, ProcessPlaces& places,
               Process& process) {
  std::map<uint64_t, SiteTotal> sites;
  for (const format::Cell& cell : catalog.cells) {
    if (cell.id == 0 || cell.kind != CellKind::estimated) continue;
    const format::Sums total = plausible(catalog.totals[cell.id]);
    const uint64_t key = places.site(cell.site);
    if (key == 0) continue;
    Fragments& calls = sites.try_emplace(key, SiteTotal{key}).first->second.calls;
    // A region's site is its beginning, which takes no time.
    if (catalog.name_of_site(cell.site).domain != Domain::mpi) {
      calls.add({.count = total.count});
      continue;
    }
    calls.add({.count = total.count, .time_s = total.call * kSecondsPerNs, .untimed = total.count});
  }
  std::map<uint64_t, EdgeTotal> edges;
  for (const FragmentClass& of : classes.all()) {
    const Fragments fragments = fragments_of(of);
    const bool paused = !of.is_gap && of.site == 0;
    if (of.thread == process.main_thread && !paused) {
      process.stepped_s += fragments.time_s;
      process.trusted_s += fragments.trusted_s;
    }
    if (of.site == 0) continue;
    if (!of.is_gap) {
      SiteTotal& site = sites.try_emplace(of.site, SiteTotal{of.site}).first->second;
      site.calls.add(fragments);
      site.bytes += of.bytes;
      if (of.poll_site != 0) site.empty_polls += fragments.count;
    } else if (of.from_site != 0) {
      const EdgeTotal fresh{of.place, of.from_site, of.site};
      edges.try_emplace(of.place, fresh).first->second.gaps.add(fragments);
    }
  }
  process.sites.reserve(sites.size());
  process.edges.reserve(edges.size());
  for (const auto& [key, site] : sites) process.sites.push_back(site);
  for (const auto& [key, edge] : edges) process.edges.push_back(edge);
}

}  // namespace

bool is_recursion(const format::Catalog& catalog, const format::Name& name, uint32_t outer) {
  constexpr int kMostDepth = 256;
  for (int depth = 0; outer != 0 && depth < kMostDepth; ++depth) {
    const format::Name& other = catalog.names[catalog.regions[outer].name];
    if (other.domain == name.domain && other.text == name.text) return true;
    outer = catalog.regions[outer].parent;
  }
  return false;
}

void add_totals(const format::Catalog& catalog, const Classes& classes, const Looks& looks,
                const OpenCallTimes& open_calls, RunClock clock, ProcessPlaces& places,
                Process& process) {
  process.calls = calls_of(catalog);
  process.messages = messages_of(catalog);
  add_threads(catalog, looks, open_calls, clock, process);
  add_graph(catalog, classes, places, process);
  for (const format::Counter& counter : catalog.counters) {
    if (!std::isfinite(counter.value)) continue;
    process.counters.push_back(
        {.device = counter.device >= 0 ? std::optional(counter.device) : std::nullopt,
         .name = std::string(counter.name),
         .value = counter.value});
  }
  for (const auto& [name, source] : catalog.sources) {
    process.sources.push_back({std::string(name), source.active, std::string(source.reason)});
  }
  process.notes.assign(catalog.notes.begin(), catalog.notes.end());
}

}  // namespace lagline::analysis

#include "analysis/reduce/ending.h"

#include <fmt/format.h>

#include <csignal>

namespace lagline::analysis {
namespace {

using format::Ending;

/// Null if it has none. glibc has sigabbrev_np only since 2.32.
const char* signal_abbreviation(int number) {
  static constexpr const char* kNames[] = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return number > 0 && number <= std::ssize(kNames) ? kNames[number - 1] : nullptr;
}

/// Some calls that begin MPI have no call that ends it among them.
bool is_mpi_open(const std::vector<Call>& calls) {
  uint64_t begun = 0;
  uint64_t ended = 0;
  for (const Call& call : calls) {
    if (call.domain != Domain::mpi) continue;
    if (call.name == "MPI_Init" || call.name == "MPI_Init_thread") begun += call.count;
    if (call.name == "MPI_Finalize") ended += call.count;
  }
  return begun > 0 && ended == 0;
}

void set_ended(const format::Catalog& catalog, Process& process) {
  Rank& rank = process.rank;
  Ending ending = catalog.end ? catalog.end->ending : Ending::unknown;
  int code = catalog.end ? catalog.end->code : 0;
  // The parent knows better than a salvage, and knows of a crash after the last write.
  if (catalog.exit && (ending == Ending::unknown ||
                       (ending == Ending::exit && catalog.exit->ending == Ending::signal))) {
    ending = catalog.exit->ending;
    code = catalog.exit->code;
  }
  rank.ended = ending_text(ending, code);
  if (!catalog.end && !catalog.exit) rank.ended = rank.running ? "running" : "unknown";
  process.got_sigterm = ending == Ending::signal && code == SIGTERM;
  const bool exited = ending == Ending::exit || ending == Ending::exec;
  // That is how the child of a fork should end.
  const bool left_quickly =
      ending == Ending::immediate_exit && (process.world_rank || process.forked) && code == 0;
  rank.ended_normally = catalog.end && (exited || left_quickly) && !process.left_mpi_open;
  if (process.left_mpi_open && (exited || ending == Ending::immediate_exit)) {
    rank.ended += " without MPI_Finalize";
  }
}

/// The main thread's state, unless only another thread is in a call that waits for other ranks.
const format::ThreadState& telling_state(const format::Catalog& catalog, uint32_t main_thread) {
  const auto in_mpi = [&](const format::ThreadState& state) {
    return state.open_site != 0 && catalog.name_of_site(state.open_site).domain == Domain::mpi;
  };
  const format::ThreadState& main = catalog.states[main_thread];
  const auto other = std::find_if(catalog.states.begin(), catalog.states.end(), in_mpi);
  return in_mpi(main) || other == catalog.states.end() ? main : *other;
}

}  // namespace

std::string ending_text(Ending ending, int code) {
  switch (ending) {
    case Ending::exit:
      return fmt::format("exit {}", code);
    case Ending::immediate_exit:
      return fmt::format("_exit {}", code);
    case Ending::signal: {
      const char* name = signal_abbreviation(code);
      return name != nullptr ? fmt::format("signal {} (SIG{})", code, name)
                             : fmt::format("signal {}", code);
    }
    case Ending::abort_call:
      return fmt::format("MPI_Abort {}", code);
    case Ending::exec:
      return "exec";
    case Ending::stopped:
      return "recording stopped";
    case Ending::unknown:
      break;
  }
  return "killed";
}

OpenCallTimes count_open_calls(format::Catalog& catalog, format::Time end) {
  OpenCallTimes counted;
  // A process that ends well may leave idle threads in their waits.
  const bool ended_well = catalog.end && catalog.end->ending != Ending::signal &&
                          catalog.end->ending != Ending::unknown;
  for (uint32_t thread = 0; !ended_well && thread < catalog.states.size(); ++thread) {
    const format::ThreadState& state = catalog.states[thread];
    // A polling loop books its time as it goes.
    if (state.open_site == 0 || state.open_since < state.last_end || end <= state.open_since)
      continue;
    const format::Cell cell{.id = std::max(catalog.cells.size(), 1U),
                            .kind = format::CellKind::call,
                            .thread = thread,
                            .site = state.open_site,
                            .from = state.last_site,
                            .region = state.region,
                            .peer = state.peer,
                            .object = state.object};
    const format::Time gap = state.last_site != 0 ? state.open_since - state.last_end : 0;
    if (!catalog.cells.set(cell.id, cell)) continue;
    catalog.totals.set(cell.id, {1, gap, end - state.open_since});
    counted[thread] = (end - state.open_since) * kSecondsPerNs;
  }
  return counted;
}

void add_ending(const format::Catalog& catalog, ProcessPlaces& places, RunClock clock,
                Process& process) {
  Rank& rank = process.rank;
  process.left_mpi_open = is_mpi_open(process.calls);
  set_ended(catalog, process);
  if (catalog.end) {
    process.dropped = catalog.end->dropped;
    if (catalog.end->peak_rss_bytes > 0) rank.peak_rss_bytes = catalog.end->peak_rss_bytes;
  }
  if (rank.ended_normally) return;

  const format::ThreadState& state = telling_state(catalog, process.main_thread);
  if (state.open_site == 0) {
    rank.last_call = catalog.name_of_site(state.last_site).text;
    rank.last_call_s = clock.seconds(state.last_end);
    return;
  }
  const format::Name& name = catalog.name_of_site(state.open_site);
  OpenCall& call = rank.stopped_in.emplace();
  call = {.name = std::string(name.text),
          .domain = name.domain,
          .role = name.role,
          .since_s = clock.seconds(state.open_since),
          .where = places.shared().where(places.call(state.open_site, state.region))};
  if (name.role == Role::collective) {
    process.open_group = state.object;
    const auto group = catalog.groups.find(state.object);
    if (group != catalog.groups.end()) process.open_group_members = group->second;
    return;
  }
  std::set<int> peers(state.awaited.begin(), state.awaited.end());
  peers.insert(state.peer);
  call.awaited.assign(peers.lower_bound(0), peers.end());
}

}  // namespace lagline::analysis

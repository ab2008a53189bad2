#include "analysis/job/endings.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "analysis/base/wording.h"

namespace lagline::analysis {
namespace {

using format::Ending;

constexpr size_t kMostAwaited = 64;

/// Null if it has none. glibc has sigabbrev_np only since 2.32.
const char* signal_abbreviation(int number) {
  static constexpr const char* kNames[] = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return number > 0 && number <= std::ssize(kNames) ? kNames[number - 1] : nullptr;
}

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

bool is_member(const std::vector<format::GroupRange>& group, int64_t rank) {
  return std::any_of(group.begin(), group.end(), [&](const format::GroupRange& range) {
    const int64_t distance = rank - range.first;
    if (range.stride == 0) return distance == 0;
    const int64_t index = distance / range.stride;
    return distance % range.stride == 0 && index >= 0 && index < range.count;
  });
}

/// Those ranks that wait only for each other, directly or not, and are themselves waited for.
std::vector<int> ranks_in_rings(const std::map<int, const OpenCall*>& waiting) {
  std::map<int, int> waiters;
  for (const auto& [rank, call] : waiting) {
    for (const int peer : call->awaited) ++waiters[peer];
  }
  std::set<int> left;
  for (const auto& [rank, call] : waiting) left.insert(rank);
  for (size_t before = SIZE_MAX; left.size() < before;) {
    before = left.size();
    std::erase_if(left, [&](int rank) {
      const std::vector<int>& awaited = waiting.at(rank)->awaited;
      const auto stuck = [&](int peer) { return left.contains(peer); };
      if (waiters[rank] > 0 && std::any_of(awaited.begin(), awaited.end(), stuck)) return false;
      for (const int peer : awaited) --waiters[peer];
      return true;
    });
  }
  return {left.begin(), left.end()};
}

}  // namespace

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

void find_awaited(const std::vector<Process*>& step, Result& result) {
  // Ranks in the same collective miss the same members. MPI_Finalize waits for all.
  std::map<std::pair<uint32_t, std::string>, std::vector<int>> absent;
  std::map<int, const OpenCall*> waiting;
  for (Process* process : step) {
    if (!process->rank.stopped_in) continue;
    OpenCall& call = *process->rank.stopped_in;
    const bool finalizing = call.name == "MPI_Finalize";
    if (call.role == Role::collective || finalizing) {
      const auto [slot, is_new] = absent.try_emplace({process->open_group, call.name});
      for (size_t i = 0; is_new && i < step.size() && slot->second.size() < kMostAwaited; ++i) {
        const Rank& other = step[i]->rank;
        const bool there = other.stopped_in && other.stopped_in->name == call.name &&
                           step[i]->open_group == process->open_group;
        if (!there && !other.ended_normally &&
            (finalizing || is_member(process->open_group_members, other.rank))) {
          slot->second.push_back(other.rank);
        }
      }
      call.awaited = slot->second;
    }
    // The ranks of a job that is making progress are in some call at any moment.
    constexpr double kStuckS = 0.5;
    const double end_s = process->rank.start_s + process->rank.wall_s;
    if (!call.awaited.empty() && end_s - call.since_s >= kStuckS) {
      waiting[process->rank.rank] = &call;
    }
  }
  std::set<int> ends(result.awaited_ranks.begin(), result.awaited_ranks.end());
  for (const auto& [rank, call] : waiting) {
    for (const int peer : call->awaited) {
      if (!waiting.contains(peer)) ends.insert(peer);
    }
  }
  result.awaited_ranks.assign(ends.begin(), ends.end());
  if (result.deadlocked_ranks.empty()) result.deadlocked_ranks = ranks_in_rings(waiting);
}

void add_problems(const std::vector<Process>& ranks, const format::Run& run, Result& result) {
  std::map<std::string, std::set<int>> problems;
  for (const Process& process : ranks) {
    const Rank& rank = process.rank;
    if (rank.running) {
      problems["still running"].insert(rank.rank);
    } else if (rank.ended == "unknown") {
      const char* why = run.exit ? "if it was killed, `lagline salvage` on its host adds it"
                                 : "running on another host, or killed";
      problems[fmt::format("no end recorded ({})", why)].insert(rank.rank);
    } else if (!rank.ended_normally) {
      problems[rank.ended].insert(rank.rank);
    }
    if (process.damaged) problems["damaged records were skipped"].insert(rank.rank);
    if (process.dropped > 0) problems["records were dropped"].insert(rank.rank);
  }
  if (!result.missing_ranks.empty()) {
    problems["not recorded"].insert(result.missing_ranks.begin(), result.missing_ranks.end());
    result.notes.emplace_back(
        "Ranks that recorded to their hosts' own disks are added by `lagline merge`, and those "
        "whose host had no observer by `lagline salvage` there. If the "
        "launcher dropped the environment, put `lagline run` after it.");
  }
  for (const auto& [problem, numbers] : problems) {
    result.problems.push_back(
        fmt::format("{}: {}", ranks_text({numbers.begin(), numbers.end()}), problem));
  }
  result.clocks = run.clocks;
  if (run.damaged) {
    result.problems.emplace_back(run.pack && run.pack->damaged ? "the pack is damaged or cut short"
                                                               : "the run's own files are damaged");
  }
  if (run.exit && run.exit->ending == Ending::signal && result.problems.empty()) {
    result.problems.push_back("the command ended by " +
                              ending_text(run.exit->ending, run.exit->code));
  }
}

}  // namespace lagline::analysis

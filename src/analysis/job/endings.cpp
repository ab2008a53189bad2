#include "analysis/job/endings.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "analysis/base/wording.h"
#include "analysis/reduce/ending.h"
#include "format/layout.h"

namespace lagline::analysis {
namespace {

using format::Ending;

constexpr size_t kMostAwaited = 64;

}  // namespace

bool is_member(const std::vector<format::GroupRange>& group, int64_t rank) {
  return std::any_of(group.begin(), group.end(), [&](const format::GroupRange& range) {
    const int64_t distance = rank - range.first;
    if (range.stride == 0) return distance == 0;
    const int64_t index = distance / range.stride;
    return distance % range.stride == 0 && index >= 0 && index < range.count;
  });
}

std::vector<int> ranks_in_rings(const std::map<int, const std::vector<int>*>& waiting) {
  std::map<int, int> waiters;
  for (const auto& [rank, awaited] : waiting) {
    for (const int peer : *awaited) ++waiters[peer];
  }
  std::set<int> left;
  for (const auto& [rank, awaited] : waiting) left.insert(rank);
  for (size_t before = SIZE_MAX; left.size() < before;) {
    before = left.size();
    std::erase_if(left, [&](int rank) {
      const std::vector<int>& awaited = *waiting.at(rank);
      const auto stuck = [&](int peer) { return left.contains(peer); };
      if (waiters[rank] > 0 && std::any_of(awaited.begin(), awaited.end(), stuck)) return false;
      for (const int peer : awaited) --waiters[peer];
      return true;
    });
  }
  return {left.begin(), left.end()};
}

void find_awaited(const std::vector<Process*>& step, Result& result) {
  // Ranks in the same collective miss the same members. MPI_Finalize waits for all.
  std::map<std::pair<uint32_t, std::string>, std::vector<int>> absent;
  std::map<int, const std::vector<int>*> waiting;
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
      waiting[process->rank.rank] = &call.awaited;
    }
  }
  std::set<int> ends(result.awaited_ranks.begin(), result.awaited_ranks.end());
  for (const auto& [rank, awaited] : waiting) {
    for (const int peer : *awaited) {
      if (!waiting.contains(peer)) ends.insert(peer);
    }
  }
  result.awaited_ranks.assign(ends.begin(), ends.end());
  if (result.deadlocked_ranks.empty()) result.deadlocked_ranks = ranks_in_rings(waiting);
}

void add_problems(const std::vector<Process>& ranks, const format::Run& run, Result& result) {
  std::map<std::string, std::set<int>> problems;
  std::set<std::string> open_ends;
  for (const Process& process : ranks) {
    const Rank& rank = process.rank;
    if (rank.running) {
      problems[*open_ends.insert("still running").first].insert(rank.rank);
    } else if (rank.ended == "unknown") {
      const bool is_gone =
          std::ranges::count(process.sources, format::kMemoryGoesWithJob, &Source::reason) > 0;
      const char* why = run.exit && is_gone
                            ? "if it was killed, its last second goes with the job's /dev/shm"
                        : run.exit ? "if it was killed, `lagline salvage` on its host adds it"
                                   : "running on another host, or killed";
      problems[*open_ends.insert(fmt::format("no end recorded ({})", why)).first].insert(rank.rank);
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
    if (open_ends.contains(problem)) result.open_ends.push_back(result.problems.back());
  }
  result.clocks = run.clocks;
  std::ranges::copy_if(run.file_names, std::back_inserter(result.standstill.reports),
                       format::is_hang_report);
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

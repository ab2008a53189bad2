// Threads, and OpenMP's parallel regions.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::ParallelRegion;
using analysis::TeamMember;

/// Each thread's share of the work, or for a large team the least and the most.
std::string work_shares_text(const ParallelRegion& region) {
  constexpr size_t kThreadsListed = 8;
  const auto text_of = [](const TeamMember& member) {
    return fmt::format("thread {} works {} and waits {}", member.thread,
                       seconds_text(member.work_s), seconds_text(member.wait_s));
  };
  double work_s = 0;
  for (const TeamMember& member : region.threads) work_s += member.work_s;
  if (region.threads.size() > kThreadsListed || work_s <= 0) {
    const auto [least, most] =
        std::minmax_element(region.threads.begin(), region.threads.end(),
                            [](const auto& a, const auto& b) { return a.work_s < b.work_s; });
    return text_of(*most) + "; " + text_of(*least);
  }
  std::vector<std::string> shares;
  shares.reserve(region.threads.size());
  for (const TeamMember& member : region.threads) {
    shares.push_back(fmt::format("{} on {}", percent_text(member.work_s / work_s), member.thread));
  }
  return "work by thread: " + joined(shares, ", ");
}

void describe_member(const TeamMember& member, Fields& row) {
  row.add("thread", kId, member.thread, "Its number in `threads[]`");
  row.add("work_s", kSeconds, member.work_s, "Its time in the region, without OpenMP's waiting");
  row.add("wait_s", kSeconds, member.wait_s, "That waiting");
  row.add("preempted_s", kSeconds, member.preempted_s, "The part of `work_s` without a core");
}

void describe_parallel_region(const ParallelRegion& region, Fields& row) {
  row.add("rank", kId, region.rank, "The rank that ran it");
  row.add("name", kName, region.name, "Its place, or its Kokkos kernel", {.heading = "region"});
  row.add("count", kCount, region.count, "How often it ran");
  row.add("time_s", kSeconds, region.time_s, "On the thread that started it, with its `omp fork`",
          {.mark = region.untimed > 0 ? "~" : ""});
  row.add("estimated", kFlag, true, "Only if some were not timed", {.absent = region.untimed == 0});
  row.add("balance", kRatio, region.balance, "The threads' mean work over the most");
  add_where(region.where, row);
  row.list("threads", "Each one's part", {region.threads, describe_member});
  double work_s = 0, wait_s = 0;
  for (const TeamMember& member : region.threads) {
    work_s += member.work_s;
    wait_s += member.wait_s;
  }
  row.show("threads", kCount, region.threads.size());
  row.show("waiting", kShare, known_if(wait_s > 0, wait_s / (work_s + wait_s)));
  row.show("shares", kName, region.threads.size() > 1 ? work_shares_text(region) : "");
}

void describe_parallel_regions(const Result& result, Fields& report) {
  report.list("parallel_regions", "Each rank's [OpenMP regions](threads.md), most time first",
              {result.parallel_regions, describe_parallel_region});
  std::set<std::string_view> names;
  std::vector<ParallelRegion> longest;
  for (const ParallelRegion& region : result.parallel_regions) {
    if (names.insert(region.name).second) longest.push_back(region);
  }
  report.exhibit(
      {longest, describe_parallel_region},
      {.title = result.ranks.size() > 1 ? "Parallel regions, each on the rank where it took longest"
                                        : "Parallel regions",
       .columns = {"time_s", "name", "count", "threads", "waiting", "balance"},
       .details = {"shares"},
       .most = 8});
}

void describe_thread(const analysis::Thread& thread, Fields& row) {
  row.add("rank", kId, thread.rank, "Its rank");
  row.add("thread", kId, thread.thread, "Its number there; 0 is the main thread");
  row.add("tid", kId, thread.tid, "The kernel's id");
  row.add("name", kName, thread.name, "The thread's name");
  row.add("affinity", kName, thread.affinity, "The CPUs that it may use", {.heading = "CPUs"});
  row.add("calls", kCount, thread.calls, "How many calls it made");
  add_time_split(thread.time, row);
  row.show("waiting", kSeconds, thread.time.communication_s + thread.time.sync_s);
  row.add("preempted_s", kSeconds, thread.preempted_s, "Waiting for a core");
  row.add("blocked_s", kSeconds, thread.blocked_s, "Asleep, in calls too");
}

}  // namespace

void describe_threads(const Result& result, Fields& report) {
  describe_parallel_regions(result, report);
  report.list("threads", "Each rank's threads", {result.threads, describe_thread});
  std::vector<analysis::Thread> busy = result.threads;
  // A main thread that only waits for the others belongs with them.
  std::erase_if(busy,
                [&](const auto& each) { return !each.is_busy(result.wall_s) && each.thread > 0; });
  if (busy.size() <= result.ranks.size()) return;
  const bool many = busy.size() > Layout{}.most && !report.all_rows;
  report.exhibit({busy, describe_thread},
                 {.title = many ? "Threads, those that computed longest first" : "Threads",
                  .columns = {result.ranks.size() > 1 ? "rank" : "", "thread", "tid", "name",
                              "affinity", "compute_s", "waiting", "preempted_s"},
                  .largest = many ? "compute_s" : ""});
}

std::optional<double> working_share_of_threads(const Result& result) {
  if (result.setup.threads < 2) return std::nullopt;
  double waiting_s = 0, all_s = 0;
  for (const analysis::Thread& thread : result.threads) {
    if (!thread.is_busy(result.wall_s)) continue;
    waiting_s += thread.time.sync_s + thread.time.communication_s + thread.time.asleep_s;
    all_s += thread.time.total_s() - thread.time.setup_s;
  }
  // Threads that make no calls may wait unseen.
  if (waiting_s <= 0.005 * all_s) return std::nullopt;
  return 1 - waiting_s / all_s;
}

}  // namespace lagline::views

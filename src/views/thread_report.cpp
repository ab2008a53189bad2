#include "views/thread_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "views/json_fields.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::ParallelRegion;
using analysis::Result;
using analysis::TeamMember;

bool is_busy(const Result& result, const analysis::Thread& thread) {
  // Computation is all time between calls, in which a runtime's thread may only sleep.
  const double waiting_s = thread.time.total_s() - thread.time.compute_s;
  const double dozing_s = std::max(0.0, thread.blocked_s.value_or(0) - waiting_s);
  return thread.time.compute_s - dozing_s >= 0.02 * result.wall_s;
}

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
  return fmt::format("work by thread: {}", fmt::join(shares, ", "));
}

void write_parallel_regions(const Result& result, TextWriter& out) {
  std::set<std::string_view> shown;
  std::vector<Row> rows;
  for (const ParallelRegion& region : result.parallel_regions) {
    if (!shown.insert(region.name).second) continue;
    double work_s = 0, wait_s = 0;
    for (const TeamMember& member : region.threads) {
      work_s += member.work_s;
      wait_s += member.wait_s;
    }
    Row& row = rows.emplace_back();
    row.cells = {seconds_text(region.time_s),
                 region.name,
                 count_text(region.count),
                 count_text(region.threads.size()),
                 wait_s > 0 ? percent_text(wait_s / (work_s + wait_s)) : "-",
                 fmt::format("{:.2f}", region.balance)};
    if (region.threads.size() > 1) row.details.push_back(work_shares_text(region));
  }
  if (rows.empty()) return;
  out.heading(result.ranks.size() > 1 ? "Parallel regions, each on the rank where it took longest"
                                      : "Parallel regions");
  out.table({{"time"}, {"region", Column::name}, {"count"}, {"threads"}, {"waiting"}, {"balance"}},
            rows, 8);
}

void write_threads(const Result& result, TextWriter& out) {
  constexpr size_t kThreadsShown = 12;
  std::vector<const analysis::Thread*> threads;
  for (const analysis::Thread& thread : result.threads) {
    // A main thread that only waits for the others belongs with them.
    if (is_busy(result, thread) || thread.thread == 0) threads.push_back(&thread);
  }
  if (threads.size() <= result.ranks.size()) return;
  const bool many = threads.size() > kThreadsShown && !out.all_rows();
  if (many) {
    std::stable_sort(threads.begin(), threads.end(), [](const auto* a, const auto* b) {
      return a->time.compute_s > b->time.compute_s;
    });
  }
  std::vector<Column> columns = {
      {"thread"},  {"tid"},     {"name", Column::name}, {"CPUs", Column::name},
      {"compute"}, {"waiting"}, {"preempted"}};
  const bool by_rank = result.ranks.size() > 1;
  if (by_rank) columns.insert(columns.begin(), {"rank"});
  std::vector<Row> rows;
  for (const analysis::Thread* thread : threads) {
    std::vector<std::string>& cells = rows.emplace_back().cells;
    cells = {std::to_string(thread->thread),
             std::to_string(thread->tid),
             thread->name,
             thread->affinity,
             seconds_text(thread->time.compute_s),
             seconds_text(thread->time.communication_s + thread->time.sync_s),
             thread->preempted_s ? seconds_text(*thread->preempted_s) : "-"};
    if (by_rank) cells.insert(cells.begin(), std::to_string(thread->rank));
  }
  out.heading(many ? "Threads, those that computed longest first" : "Threads");
  out.table(columns, rows, kThreadsShown);
}

}  // namespace

size_t most_busy_threads(const Result& result) {
  std::map<int, std::set<uint32_t>> busy;
  size_t most = 0;
  for (const analysis::Thread& thread : result.threads) {
    if (!is_busy(result, thread)) continue;
    busy[thread.rank].insert(thread.thread);
    most = std::max(most, busy[thread.rank].size());
  }
  return most;
}

std::optional<double> working_share_of_threads(const Result& result) {
  if (most_busy_threads(result) < 2) return std::nullopt;
  double waiting_s = 0, all_s = 0;
  for (const analysis::Thread& thread : result.threads) {
    if (!is_busy(result, thread)) continue;
    waiting_s += thread.time.sync_s + thread.time.communication_s;
    all_s += thread.time.total_s() - thread.time.setup_s;
  }
  // Threads that make no calls may wait unseen.
  if (waiting_s <= 0.005 * all_s) return std::nullopt;
  return 1 - waiting_s / all_s;
}

void write_thread_names(std::string_view key, const std::vector<analysis::ThreadName>& threads,
                        JsonWriter& json) {
  json.rows(key, threads, [&](const analysis::ThreadName& thread) {
    json.field("rank", thread.rank).field("thread", thread.thread);
    json.field("tid", thread.tid).field("name", thread.name);
  });
}

void write_thread_sections(const Result& result, TextWriter& out) {
  write_parallel_regions(result, out);
  write_threads(result, out);
}

void write_thread_keys(const Result& result, JsonWriter& json) {
  json.rows("parallel_regions", result.parallel_regions, [&](const ParallelRegion& region) {
    json.field("rank", region.rank).field("name", region.name).field("count", region.count);
    json.field("time_s", region.time_s).field("balance", region.balance);
    write_where(region.where, json);
    json.rows("threads", region.threads, [&](const TeamMember& member) {
      json.field("thread", member.thread).field("work_s", member.work_s);
      json.field("wait_s", member.wait_s).field("preempted_s", member.preempted_s);
    });
  });
}

}  // namespace lagline::views

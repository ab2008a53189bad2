#include "recorder/host_witnesses.h"

#include <unistd.h>

#include <algorithm>

#include "format/hash.h"
#include "recorder/clock.h"
#include "recorder/proc_files.h"

namespace lagline::recorder {
namespace {

using format::after;
using format::before;
using format::number_at;

bool competes(const format::ProcStat& task, int32_t cpu) {
  return task.state() == 'R' && task.cpu() == cpu;
}

/// The path of the process's group for the CPU controller, and where that hierarchy is mounted.
std::string_view cpu_group(std::string_view groups, const char*& mount) {
  mount = "/sys/fs/cgroup/cpu";
  for (const char* marker : {":cpu:", ":cpu,cpuacct:", ":cpuacct,cpu:"}) {
    if (const std::string_view path = after(groups, marker); !path.empty()) {
      return before(path, '\n');
    }
  }
  mount = "/sys/fs/cgroup";
  return before(after(groups, "0::"), '\n');
}

}  // namespace

bool StealWitness::start(int64_t now_ns) {
  last_read_ns_ = now_ns;
  return read_totals();
}

bool StealWitness::read_totals() {
  constexpr int kStealColumn = 8;
  const int64_t ns_per_jiffy = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  // The first line sums all CPUs.
  std::string_view line = after(file_.read("/proc/stat", text_), "\ncpu");
  const bool found = !line.empty();
  for (; !line.empty(); line = after(line, "\ncpu")) {
    const int64_t cpu = number_at(line);
    if (cpu >= kMaxCpus) continue;
    const int64_t total = number_at(before(line, '\n'), kStealColumn) * ns_per_jiffy;
    increases_[cpu] = total - totals_[cpu];
    totals_[cpu] = total;
  }
  return found;
}

void StealWitness::look(int64_t now_ns, bool suspected) {
  // On a large host the file takes long to make, and every rank reads it.
  constexpr int64_t kPauseFactor = 20'000;
  suspected_ = suspected;
  fresh_ = suspected || now_ns >= next_read_ns_;
  if (!fresh_) return;
  const int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  fresh_ = read_totals();
  next_read_ns_ = now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * kPauseFactor;
  span_ns_ = now_ns - last_read_ns_;
  last_read_ns_ = now_ns;
}

int64_t StealWitness::stolen_ns(int32_t cpu, int64_t window_ns) const {
  if (!fresh_ || cpu < 0 || cpu >= kMaxCpus || span_ns_ <= 0) return 0;
  const double share = suspected_ ? 1 : std::min(1.0, 1.0 * window_ns / span_ns_);
  return std::clamp<int64_t>(static_cast<int64_t>(increases_[cpu] * share), 0, window_ns);
}

int64_t throttled_ns_in(std::string_view cpu_stat) {
  if (const std::string_view us = after(cpu_stat, "throttled_usec "); !us.empty()) {
    return number_at(us) * 1000;
  }
  const std::string_view ns = after(cpu_stat, "throttled_time ");
  return ns.empty() ? -1 : number_at(ns);
}

int64_t ThrottleWitness::read_total() {
  char groups[2048];
  char stat[1024];
  const char* mount = nullptr;
  std::string_view group = cpu_group(format::read_start("/proc/self/cgroup", groups), mount);
  group_hash_ = format::hash_text(group);
  int64_t total_ns = -1;
  while (true) {
    const format::Path path("%s%.*s/cpu.stat", mount, static_cast<int>(group.size()), group.data());
    const int64_t own_ns = throttled_ns_in(format::read_start(path.c_str(), stat));
    if (own_ns >= 0) total_ns = std::max<int64_t>(total_ns, 0) + own_ns;
    const size_t slash = group.rfind('/');
    if (slash == std::string_view::npos || group == "/") return total_ns;
    group = {group.data(), slash};
  }
}

bool ThrottleWitness::start() {
  total_ns_ = read_total();
  return total_ns_ >= 0;
}

int64_t ThrottleWitness::look() {
  const uint64_t old_group = group_hash_;
  const int64_t old_total_ns = total_ns_;
  total_ns_ = read_total();
  const bool comparable = group_hash_ == old_group && old_total_ns >= 0;
  return comparable ? std::max<int64_t>(total_ns_ - old_total_ns, 0) : 0;
}

Competitor CompetitorWitness::look(int32_t cpu, int64_t now_ns) {
  char buffer[1024];
  if (pid_ != 0) {
    const format::ProcStat task = read_task(pid_, tid_, buffer);
    if (competes(task, cpu)) {
      return {pid_,
              format::Text<20>("%.*s", static_cast<int>(task.name().size()), task.name().data())};
    }
  }
  if (now_ns < next_search_ns_) return {};

  constexpr int64_t kPauseFactor = 1000;
  int tasks_left = 4096;
  const int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int32_t own_pid = getpid();
  Competitor found;
  int64_t most_jiffies = 0;
  const auto consider = [&](int32_t pid, int32_t tid) {
    const format::ProcStat task = read_task(pid, tid, buffer);
    if (competes(task, cpu) && task.cpu_jiffies() > most_jiffies) {
      most_jiffies = task.cpu_jiffies();
      found = {pid,
               format::Text<20>("%.*s", static_cast<int>(task.name().size()), task.name().data())};
      pid_ = pid;
      tid_ = tid;
    }
    --tasks_left;
    return task.threads();
  };
  for_each_number_in("/proc", [&](int32_t pid) {
    if (pid != own_pid && consider(pid, pid) > 1) {
      for_each_number_in(format::Text<32>("/proc/%d/task", pid).c_str(), [&](int32_t tid) {
        if (tid != pid) consider(pid, tid);
        return tasks_left > 0;
      });
    }
    return tasks_left > 0;
  });
  const int64_t pause_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * kPauseFactor;
  // Two pauses can be saved up, so that a search that came too early does not hide the next cause.
  next_search_ns_ = std::max(next_search_ns_, now_ns - 2 * pause_ns) + pause_ns;
  return found;
}

}  // namespace lagline::recorder

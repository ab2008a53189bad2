#include "observer/host_witnesses.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "format/clocks.h"
#include "format/hash.h"

namespace lagline::observer {
namespace {

using format::after;
using format::before;
using format::number_at;

bool competes(const Competitor& competitor, int32_t cpu) {
  char buffer[1024];
  const format::ProcStat task = read_task(competitor.pid, competitor.tid, buffer);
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

StealWitness::Reading StealWitness::read() {
  constexpr int kIdleColumn = 4, kAwaitsDiskColumn = 5, kStealColumn = 8;
  // On a large host the file takes long to make.
  constexpr int64_t kPauseFactor = 500;
  constexpr int64_t kShortestPauseNs = 20'000'000;
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = format::monotonic_ns();
  if (latest_ && now_ns < next_read_ns_) return latest_;
  const int64_t cpu_before_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int64_t ns_per_jiffy = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  Totals totals{now_ns};
  // The first line sums all CPUs.
  for (std::string_view line = after(file_.read(text_), "\ncpu"); !line.empty();
       line = after(line, "\ncpu")) {
    const size_t cpu = std::min<size_t>(number_at(line), UINT16_MAX);
    totals.stolen_ns.resize(std::max(totals.stolen_ns.size(), cpu + 1));
    totals.idle_ns.resize(totals.stolen_ns.size());
    const auto ns_in = [&](int column) {
      return number_at(before(line, '\n'), column) * ns_per_jiffy;
    };
    totals.stolen_ns[cpu] = ns_in(kStealColumn);
    totals.idle_ns[cpu] = ns_in(kIdleColumn) + ns_in(kAwaitsDiskColumn);
  }
  const int64_t cost_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
  next_read_ns_ = now_ns + std::max(kShortestPauseNs, cost_ns * kPauseFactor);
  return latest_ = std::make_shared<Totals>(std::move(totals));
}

int64_t StealWitness::stolen_ns(const Totals& before, const Totals& now, int32_t cpu,
                                int64_t window_ns) {
  const auto index = static_cast<size_t>(cpu);
  if (index >= std::min(before.stolen_ns.size(), now.stolen_ns.size())) return 0;
  return std::clamp<int64_t>(now.stolen_ns[index] - before.stolen_ns[index], 0, window_ns);
}

int64_t StealWitness::idle_ns(const Totals& before, const Totals& now, const cpu_set_t& cpus) {
  int64_t sum_ns = 0;
  for (size_t cpu = 0; cpu < std::min(before.idle_ns.size(), now.idle_ns.size()); ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) sum_ns += now.idle_ns[cpu] - before.idle_ns[cpu];
  }
  return sum_ns;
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
  std::string_view group =
      cpu_group(format::read_start(process_file(pid_, "cgroup").c_str(), groups), mount);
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

bool ThrottleWitness::start(int32_t pid) {
  pid_ = pid;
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

void CompetitorWitness::search() {
  constexpr int64_t kPauseFactor = 500;
  int tasks_left = 8192;
  const int64_t cpu_before_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  runnable_.clear();
  const auto consider = [&](int32_t pid, int32_t tid) {
    char buffer[1024];
    const format::ProcStat task = read_task(pid, tid, buffer);
    if (task.state() == 'R' && task.cpu_jiffies() > 0) {
      runnable_.push_back({{pid, tid, std::string(task.name())}, task.cpu(), task.cpu_jiffies()});
    }
    --tasks_left;
    return task.threads();
  };
  for_each_number_in("/proc", [&](int32_t pid) {
    if (pid != getpid() && consider(pid, pid) > 1) {
      for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
        if (tid != pid) consider(pid, tid);
        return tasks_left > 0;
      });
    }
    return tasks_left > 0;
  });
  std::ranges::sort(runnable_, std::greater(), &Runnable::cpu_jiffies);
  const int64_t pause_ns =
      (format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * kPauseFactor;
  // Two pauses can be saved up, so that a search that came too early does not hide the next cause.
  next_search_ns_ = std::max(next_search_ns_, format::monotonic_ns() - 2 * pause_ns) + pause_ns;
}

Competitor CompetitorWitness::find_among_known(int32_t cpu, int32_t own_pid) const {
  for (const Runnable& each : runnable_) {
    if (each.cpu == cpu && each.task.pid != own_pid && competes(each.task, cpu)) return each.task;
  }
  return {};
}

Competitor CompetitorWitness::look(int32_t cpu, int32_t own_pid, const Competitor& last) {
  if (last.pid != 0 && competes(last, cpu)) return last;
  const std::lock_guard lock(mutex_);
  // Another process's thread may have searched at this very look.
  constexpr int64_t kFreshNs = 50'000'000;
  const int64_t now_ns = format::monotonic_ns();
  if (now_ns >= next_search_ns_ && now_ns - searched_ns_ > kFreshNs) {
    search();
    searched_ns_ = format::monotonic_ns();
  }
  return find_among_known(cpu, own_pid);
}

bool shared_memory_goes_with_job() {
  const char* job = std::getenv("SLURM_JOB_ID");
  struct stat own {};
  if (job == nullptr || stat("/dev/shm", &own) != 0) return false;
  std::vector<char> buffer(1 << 20);
  const std::string_view of_host = format::read_start("/proc/1/mountinfo", buffer);
  if (!of_host.empty()) {
    const format::Text<40> device(" %u:%u ", major(own.st_dev), minor(own.st_dev));
    return of_host.find(device.view()) == of_host.npos;
  }
  // Others' processes are hidden. The same plugin mounts a folder with this name on /tmp.
  const std::string_view mounts = format::read_start("/proc/self/mountinfo", buffer);
  return mounts.find(format::Text<80>("/%s/.%s", job, job).view()) != mounts.npos;
}

}  // namespace lagline::observer

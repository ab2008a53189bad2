#include "observer/outsiders.h"

#include <unistd.h>

#include <fstream>

#include "observer/proc_files.h"
#include "observer/process_clock.h"

namespace lagline::observer {

using format::Arrival;

void Outsiders::read_arrivals(const std::function<void(int32_t, int32_t)>& on_exit) {
  constexpr uint64_t kRing = format::Board::kArrivals;
  const uint64_t count = board_.arrival_count;
  // Read again, in case their writers were not done then.
  constexpr uint64_t kReadAgain = 16;
  const uint64_t first = arrivals_read_ - std::min(arrivals_read_, kReadAgain);
  for (uint64_t at = std::max(first, count - std::min(count, kRing)); at < count; ++at) {
    Arrival& arrival = board_.arrivals[at % kRing];
    const int32_t pid = arrival.pid.acquire();
    if (pid <= 0) continue;
    if (arrival.kind == Arrival::Kind::exited) {
      waiting_.erase(pid);
      on_exit(pid, arrival.rank);
    } else {
      waiting_[pid] = {arrival.kind, arrival.kept, arrival.rank, arrival.size,
                       format::monotonic_ns()};
    }
    arrival.pid.set(0);
  }
  arrivals_read_ = count;
}

/// The pid may be of another namespace, or its process have become a program that is left alone.
/// Only a process of the job has the board mapped.
bool Outsiders::is_of_job(int32_t pid) const {
  const format::SharedPath path = board_.path_of(board_.token);
  const std::string_view name = std::strrchr(path.c_str(), '/');
  std::ifstream maps(process_file(pid, "maps").c_str());
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(name)) return pid != getpid();
  }
  return false;
}

Outsiders::Found Outsiders::stand_in_for(int32_t pid, const Waiting& arrival) const {
  // As large as the mapping that the process may yet begin.
  const format::Wishes& wishes = board_.wishes;
  Found found{format::LiveMapping::stand_in(format::Live::bytes(
      format::kMaxThreads, !wishes.counters.empty(), wishes.traced ? format::kMaxThreads : 0))};
  if (!found.stand_in) found.stand_in = format::LiveMapping::stand_in(sizeof(format::Live));
  if (!found.stand_in) return found;
  format::Live& live = found.stand_in->live();
  live.wishes = wishes;
  live.kept.set(arrival.kept);
  live.thread_bytes = sizeof live.threads;
  live.add_thread(board_, pid, 1, true);
  const std::string name = format::process_file_name(pid, format::random_token()).c_str();
  format::copy_text(std::string(format::text_in(board_.destination.folder)) + '/' + name,
                    live.file);
  format::copy_text(format::text_in(board_.destination.manifest), live.manifest);

  format::LiveProcess& process = live.process;
  char buffer[1024];
  const format::ProcStat stat = format::read_process_stat(pid, buffer);
  process.pid = pid;
  process.parent_pid = stat.parent();
  process.start_jiffies = stat.start_jiffies();
  process.forked = stat.is_forked();
  process.is_launched = arrival.kept;
  process.age_ns = format::age_ns(stat.start_jiffies());
  process.boot_id = format::boot_identity();
  process.host = format::host_name();
  process.launcher = {arrival.rank, arrival.size};
  fill_in_clocks(process, wishes.enabled("cpu-timer"));
  live.set_own_reading(process.start);
  std::error_code gone;
  format::copy_text(std::filesystem::read_symlink(process_file(pid, "exe").c_str(), gone).native(),
                    process.executable);

  if (arrival.kind == Arrival::Kind::no_memory) {
    live.lacked_memory.set(true);
    found.limitation =
        "the job's tenth of /dev/shm was used up, so this process's calls were not counted";
  } else if (arrival.kind == Arrival::Kind::under_limits) {
    found.limitation =
        "its calls were not counted: that would take too much of what `ulimit` -v, -d or -f leaves "
        "it";
  }
  return found;
}

std::vector<Outsiders::Found> Outsiders::take_busy() {
  constexpr int64_t kBusyNs = 20'000'000;
  std::vector<Found> found;
  std::erase_if(waiting_, [&](const auto& entry) {
    const auto& [pid, arrival] = entry;
    const int64_t cpu_ns = process_cpu_ns(pid);
    if (cpu_ns >= 0 && cpu_ns < kBusyNs && !arrival.kept) return false;
    if (cpu_ns >= 0 && is_of_job(pid)) found.push_back(stand_in_for(pid, arrival));
    return true;
  });
  std::erase_if(found, [](const Found& each) { return !each.stand_in; });
  return found;
}

bool Outsiders::has_newcomers() const {
  constexpr int64_t kLatelyNs = 3 * format::kSliceNs;
  return std::ranges::any_of(waiting_, [](const auto& entry) {
    return format::monotonic_ns() - entry.second.since_ns < kLatelyNs;
  });
}

}  // namespace lagline::observer

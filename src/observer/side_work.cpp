#include "observer/side_work.h"

#include <algorithm>
#include <fstream>

#include "format/clocks.h"
#include "format/layout.h"
#include "format/shared_memory.h"
#include "observer/proc_files.h"
#include "observer/sleep_state.h"

namespace lagline::observer {
namespace {

constexpr int64_t kPeriodNs = 900'000'000;
/// What is older says nothing of the last second.
constexpr int64_t kStaleNs = 3'000'000'000;
/// In a period. Launchers, ssh and a script's loop around `sleep` stay below both.
constexpr int64_t kBusyJiffies = 5;
constexpr int64_t kBusyBytes = 64 << 10;
/// Half a millisecond for each waking. Asking after a host's ranks takes less.
constexpr int64_t kLeastWakingsPerJiffy = 20;

bool has_live_mapping(int32_t pid) {
  std::ifstream maps(process_file(pid, "maps").c_str());
  for (std::string line; std::getline(maps, line);) {
    const std::string_view name = std::string_view(line).substr(line.rfind('/') + 1);
    const uint64_t token = format::token_of_name(format::before(name, ' '));
    if (token != format::job_of_token(token)) return true;
  }
  return false;
}

}  // namespace

SideWork::SideWork(std::string_view folder)
    : mark_(std::string(format::kRunVariable) + '=' + std::string(folder)) {}

bool SideWork::is_with_ranks(int32_t pid) const {
  const std::lock_guard lock(mutex_);
  const auto told = told_.find(pid);
  return told != told_.end() && told->second.is_with_ranks;
}

bool SideWork::tends_ranks(int32_t pid) const {
  const std::lock_guard lock(mutex_);
  return tending_.contains(pid) && format::monotonic_ns() - found_ns_ < kStaleNs;
}

std::set<int32_t> SideWork::launchers() const {
  std::unique_lock lock(mutex_);
  const std::map<int32_t, Told> told = told_;
  lock.unlock();
  std::set<int32_t> launchers;
  char buffer[1024];
  for (const auto& [pid, standing] : told) {
    for (int32_t above = pid; standing.is_with_ranks && above > 1;) {
      above = format::read_process_stat(above, buffer).parent();
      if (!launchers.insert(above).second) break;
    }
  }
  return launchers;
}

std::optional<int64_t> SideWork::jiffies_of_tending(int32_t pid, Launcher& launcher) {
  using format::Doing;
  if (const std::optional<SleepState> sleep = read_sleep_state(pid, pid)) {
    const Doing doing = kind_of_sleep(pid, *sleep);
    launcher.naps = doing == Doing::timer || doing == Doing::condition || doing == Doing::lock;
  }
  char buffer[1024];
  const Launcher before = launcher;
  launcher.jiffies = read_task(pid, pid, buffer).cpu_jiffies();
  launcher.wakings = wakings_of(pid, pid);
  const int64_t jiffies = launcher.jiffies - before.jiffies;
  const bool is_brief = launcher.wakings - before.wakings > kLeastWakingsPerJiffy * jiffies;
  return launcher.naps && before.wakings > 0 && is_brief ? std::optional(jiffies) : std::nullopt;
}

/// Containers may share /proc but not /dev/shm. Then each has its observer, who knows whether a
/// busy process only spins.
bool SideWork::is_another_observers(int32_t pid) const {
  std::unique_lock lock(mutex_);
  const bool is_ours = told_.contains(pid);
  lock.unlock();
  return !is_ours && has_live_mapping(pid);
}

bool SideWork::may_hang(Standing standing) const {
  return standing.is_held_up &&
         (standing.is_with_ranks ||
          std::ranges::all_of(told_, [](const auto& each) { return each.second.is_held_up; }));
}

bool SideWork::is_of_job(int32_t pid, const std::map<int32_t, Seen>& seen) const {
  char buffer[1024];
  const auto parent = seen.find(format::read_process_stat(pid, buffer).parent());
  if (parent != seen.end() && parent->second.is_of_job) return true;
  return std::ranges::count(entries_of(process_file(pid, "environ").c_str(), '\0'), mark_) > 0;
}

void SideWork::search(int64_t now_ns) {
  const bool has_base = now_ns - std::exchange(searched_ns_, now_ns) < kStaleNs;
  std::map<int32_t, Seen> seen;
  std::vector<int32_t> busy;
  const std::set<int32_t> above_ranks = launchers();
  std::set<int32_t> tending;
  for_each_number_in("/proc", [&](int32_t pid) {
    const auto known = seen_.find(pid);
    const Seen before = known != seen_.end() ? known->second : Seen{is_of_job(pid, seen)};
    Seen& now = seen[pid] = before;
    if (!now.is_of_job || is_with_ranks(pid)) return true;
    char buffer[1024];
    const format::ProcStat stat = format::read_process_stat(pid, buffer);
    now.jiffies = stat.cpu_jiffies() + stat.children_jiffies();
    now.bytes = bytes_moved_by(pid);
    const std::optional<int64_t> tended =
        above_ranks.contains(pid) ? jiffies_of_tending(pid, now.launcher) : std::nullopt;
    if (has_base && tended) tending.insert(pid);
    const int64_t worked = now.jiffies - before.jiffies - tended.value_or(0);
    if (has_base && (worked >= kBusyJiffies || now.bytes - before.bytes >= kBusyBytes))
      busy.push_back(pid);
    return true;
  });
  seen_ = std::move(seen);
  std::erase_if(busy, [&](int32_t pid) { return is_another_observers(pid); });
  const std::lock_guard lock(mutex_);
  busy_ = std::move(busy);
  tending_ = std::move(tending);
  found_ns_ = now_ns;
}

int32_t SideWork::find_busy(int32_t pid, Standing standing) {
  const int64_t now_ns = format::monotonic_ns();
  std::unique_lock lock(mutex_);
  told_[pid] = {standing, now_ns};
  if (now_ns - swept_ns_ >= format::kSliceNs) {
    swept_ns_ = now_ns;
    std::erase_if(told_, [&](const auto& each) { return now_ns - each.second.time_ns > kStaleNs; });
  }
  if (!may_hang(standing)) return 0;
  lock.unlock();
  if (const std::unique_lock turn(search_mutex_, std::try_to_lock);
      turn && now_ns - searched_ns_ >= kPeriodNs) {
    search(now_ns);
  }
  lock.lock();
  const auto other = std::ranges::find_if(busy_, [&](int32_t each) { return each != pid; });
  return other != busy_.end() ? *other : 0;
}

}  // namespace lagline::observer

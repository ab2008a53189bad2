#include "recorder/step_counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "recorder/clock.h"
#include "recorder/keep_errno.h"
#include "recorder/settings.h"
#include "recorder/spare_stack.h"

namespace lagline::recorder {
namespace {

using format::Counted;

/// Moves a descriptor to where the program's own are unlikely to reach, so that those keep their
/// numbers. At most a quarter of its limit is taken.
int move_out_of_the_way(int descriptor) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int most = std::min<rlim_t>(limit.rlim_cur, 8192);
  const int moved = syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, most / 2);
  format::close_file(descriptor);
  if (moved < most / 4 * 3) return moved;
  format::close_file(moved);
  return -1;
}

/// Null unless the kernel lets this thread read the event with an instruction.
perf_event_mmap_page* map_for_reading([[maybe_unused]] int descriptor) {
#if defined(__x86_64__)
  void* memory = mmap(nullptr, sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  auto* page = static_cast<perf_event_mmap_page*>(memory);
  if (page->cap_user_rdpmc != 0) return page;
  munmap(memory, sysconf(_SC_PAGESIZE));
#endif
  return nullptr;
}

/// As linux/perf_event.h prescribes. Fails if the kernel has withdrawn its permission.
bool read_in_user_space(const volatile perf_event_mmap_page& page, Count& count) {
  constexpr int kMostTries = 100;
  for (int attempt = 0; attempt < kMostTries; ++attempt) {
    const uint32_t sequence = page.lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (page.cap_user_rdpmc == 0) return false;
    const uint32_t index = page.index;
    count = {static_cast<uint64_t>(page.offset), page.time_enabled, page.time_running};
    if (page.cap_user_time != 0 && (index == 0 || count.enabled_ns != count.running_ns)) {
      const auto cycles = static_cast<__uint128_t>(static_cast<uint64_t>(read_cpu_timer()));
      const uint64_t since_ns =
          page.time_offset + static_cast<uint64_t>(cycles * page.time_mult >> page.time_shift);
      count.add({0, since_ns, index != 0 ? since_ns : 0});
    }
#if defined(__x86_64__)
    if (index != 0) {
      const int unused_bits = 64 - page.pmc_width;
      count.value +=
          static_cast<int64_t>(__builtin_ia32_rdpmc(index - 1) << unused_bits) >> unused_bits;
    }
#endif
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (page.lock == sequence) return true;
  }
  return false;
}

void add_count(format::LiveCounts::Sum& sum, const Count& count) {
  sum.value.add(count.value);
  sum.enabled_ns.add(count.enabled_ns);
  sum.running_ns.add(count.running_ns);
}

}  // namespace

bool StepCounters::is_ours(const Event& event) {
  uint64_t id = 0;
  return event.handle != 0 && syscall(SYS_ioctl, event.handle - 1, PERF_EVENT_IOC_ID, &id) == 0 &&
         id == event.id;
}

bool StepCounters::open_event(Event& event, const format::CounterEvent& wanted, bool in_group) {
  if (wanted.model != 0 && wanted.model != format::cpu_model()) return false;
  const int leader = in_group && !group_.empty() ? events_[group_[0]].handle - 1 : -1;
  const int descriptor =
      open_counter(wanted, 0, in_group ? Counted::thread_in_group : Counted::thread, leader);
  if (descriptor < 0) return false;
  event.page = in_group ? nullptr : map_for_reading(descriptor);
  if (event.page != nullptr) {
    format::close_file(descriptor);
  } else {
    syscall(SYS_ioctl, descriptor, PERF_EVENT_IOC_ID, &event.id);
    event.handle = move_out_of_the_way(descriptor) + 1;
    if (event.handle == 0) note("no descriptor was free to count a thread's classes with");
  }
  return event.counting = event.page != nullptr || event.handle != 0;
}

void StepCounters::open(bool with_instructions) {
  const format::CounterEvent& instructions = settings().pmu_events[0];
  instructions_ = kInstructions;
  for (size_t index = 0; index < settings().counters.size(); ++index) {
    const format::CounterEvent& wanted = settings().counters[index];
    const bool in_group = wanted.type == PERF_TYPE_SOFTWARE;
    if (!open_event(events_[index], wanted, in_group)) continue;
    counting_ = true;
    if (in_group) group_.push_back(index);
    if (with_instructions && wanted.type == instructions.type &&
        wanted.config == instructions.config && wanted.level == instructions.level) {
      instructions_ = index;
    }
  }
  // Unasked, only where that takes no system call.
  if (with_instructions && settings().counters.empty()) {
    counting_ = open_event(events_[kInstructions], instructions, false) &&
                events_[kInstructions].page != nullptr;
  }
  Count unused[std::size(events_)];
  if (!counting_ || !read_all(unused)) close();
}

bool StepCounters::read_group(Count* now) const {
  struct {
    uint64_t size, enabled_ns, running_ns;
    uint64_t values[format::kMaxCpuCounters];
  } group{};
  const Event& leader = events_[group_[0]];
  if (!is_ours(leader) || syscall(SYS_read, leader.handle - 1, &group, sizeof group) < 0 ||
      group.size != group_.size()) {
    return false;
  }
  for (size_t i = 0; i < group_.size(); ++i) {
    now[group_[i]] = {group.values[i], group.enabled_ns, group.running_ns};
  }
  return true;
}

bool StepCounters::read_all(Count* growth) {
  const KeepErrno keep;
  bool readable = group_.empty() || read_group(growth);
  for (size_t index = 0; readable && index < std::size(events_); ++index) {
    Event& event = events_[index];
    if (!event.counting) continue;
    Count& now = growth[index];
    if (event.page != nullptr) {
      readable = read_in_user_space(*event.page, now);
    } else if (std::find(group_.begin(), group_.end(), index) == group_.end()) {
      readable = is_ours(event) && read_count(event.handle - 1, now);
    }
    now = now.since(std::exchange(event.last, now));
  }
  if (readable) return true;
  set_source("counters by class", false, "the program closed their descriptors");
  close();
  return false;
}

bool StepCounters::end_gap(Time now, bool with_instructions) {
  if (!std::exchange(opened_, true)) {
    const KeepErrno keep;
    opened_at_ = now;
    on_spare_stack([&] { open(with_instructions); });
  }
  // Unasked, a thread is counted only while that costs it about a thousandth of its time.
  constexpr uint64_t kStepsPerCheck = 1 << 15;
  constexpr int64_t kLeastMeanStepNs = 50'000;
  if (events_[kInstructions].counting && ++steps_ % kStepsPerCheck == 0 &&
      ns_for_ticks(now - opened_at_) / static_cast<int64_t>(steps_) < kLeastMeanStepNs) {
    close();
  }
  Count growth[std::size(events_)];
  if (!counting_ || !read_all(growth)) return false;
  for (size_t index = 0; index < std::size(events_); ++index) events_[index].gap.add(growth[index]);
  return true;
}

uint32_t StepCounters::work() const {
  const Event& event = events_[instructions_];
  return event.counting && event.gap.counted_share() == 1 ? format::work_bucket(event.gap.value)
                                                          : 0;
}

void StepCounters::end_step(format::LiveCounts* cell, bool had_call) {
  Count growth[std::size(events_)];
  if (!counting_ || (had_call && !read_all(growth))) return;
  for (size_t index = 0; index < std::size(events_); ++index) {
    const Count gap = std::exchange(events_[index].gap, {});
    if (cell == nullptr || index == kInstructions || !events_[index].counting) continue;
    cell->counted[index].set(true);
    add_count(cell->gap[index], gap);
    add_count(cell->call[index], growth[index]);
  }
}

void StepCounters::close() {
  const KeepErrno keep;
  for (Event& event : events_) {
    if (event.page != nullptr) munmap(event.page, sysconf(_SC_PAGESIZE));
    if (is_ours(event)) format::close_file(event.handle - 1);
    event = {};
  }
  group_.count = 0;
  counting_ = false;
}

}  // namespace lagline::recorder

#include "observer/stack_ring.h"

#include <linux/futex.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include "format/sample_records.h"

namespace lagline::observer {
namespace {

/// The registers that a sample holds, and DWARF's numbers for them in perf's order.
#if defined(__aarch64__)
constexpr uint64_t kSampledRegisters = (1ULL << Registers::kCount) - 1;
constexpr unsigned dwarf_number(unsigned index) { return index; }
#else
constexpr uint64_t kSampledRegisters = 0xFF01FF;
constexpr unsigned dwarf_number(unsigned index) {
  constexpr unsigned kNumbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
  return kNumbers[index];
}
#endif

struct RingSize {
  size_t data_bytes;
  uint32_t copy_bytes;
  /// It is taken while all rings together have less than this many eighths of the allowance.
  int64_t eighths;
};
/// The first holds 15 samples, which at the default rate is a quarter of a second. The others are
/// read at each sample.
constexpr RingSize kRingSizes[] = {{256 << 10, 16 << 10, 4}, {32 << 10, 8 << 10, 5}, {0, 1536, 8}};
/// A record must be under 64 KB.
constexpr RingSize kDeepRing = {1 << 20, 60 << 10, 4};

/// Of all threads on this host.
std::atomic<int64_t> stack_ring_bytes = 0;

/// What a user may lock in perf rings: a part for each CPU, and then `ulimit -l`. The rings of
/// context switches need some of it.
int64_t ring_allowance_bytes() {
  static const int64_t allowance = [] {
    constexpr int64_t kMostBytes = 96 << 20;
    char buffer[32];
    const int64_t per_cpu_kb =
        format::number_at(format::read_start("/proc/sys/kernel/perf_event_mlock_kb", buffer));
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return std::min<int64_t>(per_cpu_kb * 1024 * sysconf(_SC_NPROCESSORS_ONLN) +
                                 std::min<rlim_t>(limit.rlim_cur, kMostBytes),
                             kMostBytes);
  }();
  return allowance;
}

/// Absent for a thread that has no registers of its own any more, as in its exit.
std::optional<RawSample> parse_sample(std::span<const uint8_t> record, uint16_t mode) {
  const auto take_word = [&] {
    uint64_t word = 0;
    if (record.size() < sizeof word) return word;
    std::memcpy(&word, record.data(), sizeof word);
    record = record.subspan(sizeof word);
    return word;
  };
  take_word();
  RawSample sample{.perf_ns = static_cast<int64_t>(take_word()),
                   .in_kernel = (mode & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
                   .is_fault = take_word() != 0};
  if (take_word() != PERF_SAMPLE_REGS_ABI_64) return std::nullopt;
  for (unsigned i = 0; i < Registers::kCount; ++i)
    sample.registers.set(dwarf_number(i), take_word());
  const uint64_t room = take_word();
  const std::span<const uint8_t> copy = record.first(std::min<uint64_t>(room, record.size()));
  record = record.subspan(copy.size());
  sample.stack = copy.first(std::min<uint64_t>(take_word(), copy.size()));
  return sample;
}

/// Ignored by default, and no part of a job's control.
constexpr int kSampleSignal = SIGURG;
/// The signal's handler zeroes it, so one that comes just before the wait is not missed.
thread_local timespec sample_timeout;

int open_sampling_event(int32_t tid, uint64_t counted, uint64_t period, uint32_t copy_bytes,
                        bool with_kernel) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = counted;
  event.sample_period = period;
  event.sample_type =
      PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = kSampledRegisters;
  event.sample_stack_user = copy_bytes;
  event.exclude_kernel = with_kernel ? 0 : 1;
  event.exclude_hv = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  // Nobody polls it, and telling of a filling ring would interrupt the thread again.
  event.watermark = 1;
  event.wakeup_watermark = INT32_MAX;
  return syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

}  // namespace

int open_stack_event(int32_t tid, int64_t period_ns, uint32_t copy_bytes, bool with_kernel) {
  return open_sampling_event(tid, PERF_COUNT_SW_TASK_CLOCK, period_ns, copy_bytes, with_kernel);
}

void StackRing::add_faults(int32_t tid) {
  if (faults_ || !event_) return;
  faults_.emplace(open_sampling_event(tid, PERF_COUNT_SW_PAGE_FAULTS, format::kFaultsPerSample,
                                      copy_bytes_, false));
  if (!*faults_ || !may_keep_open(*faults_) ||
      ioctl(faults_->get(), PERF_EVENT_IOC_SET_OUTPUT, event_.get()) != 0) {
    faults_.emplace();
  }
}

void StackRing::unmap() {
  if (!is_open()) return;
  munmap(std::exchange(page_, nullptr), getpagesize() + data_bytes_);
  stack_ring_bytes -= getpagesize() + data_bytes_;
  faults_.reset();
  event_ = {};
  wakes_ = false;
}

/// Keeps the ring that it has if it gets no other.
int StackRing::map_ring(int32_t tid, size_t data_bytes, uint32_t copy_bytes) {
  // Only a privileged user, or any at perf_event_paranoid 1, has samples taken in the kernel.
  Descriptor event(open_stack_event(tid, period_ns_, copy_bytes, true));
  sees_kernel_ = static_cast<bool>(event);
  if (!event) event = Descriptor(open_stack_event(tid, period_ns_, copy_bytes, false));
  if (!event) return errno;
  void* memory =
      mmap(nullptr, getpagesize() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (memory == MAP_FAILED) return ENOMEM;
  unmap();
  page_ = static_cast<uint8_t*>(memory);
  data_bytes_ = data_bytes;
  copy_bytes_ = copy_bytes;
  stack_ring_bytes += getpagesize() + data_bytes;
  if (may_keep_open(event)) event_ = std::move(event);
  return 0;
}

int StackRing::open(int32_t tid, int64_t period_ns) {
  period_ns_ = period_ns;
  int error = ENOMEM;
  for (const RingSize& size : kRingSizes) {
    if (size.data_bytes != 0 && stack_ring_bytes >= ring_allowance_bytes() * size.eighths / 8) {
      continue;
    }
    is_small_ = &size != kRingSizes;
    error = map_ring(tid, std::max<size_t>(size.data_bytes, getpagesize()), size.copy_bytes);
    if (error != ENOMEM) break;
  }
  set_wakes(false);
  return error;
}

bool StackRing::deepen(int32_t tid) {
  return !is_small_ && data_bytes_ < kDeepRing.data_bytes &&
         stack_ring_bytes < ring_allowance_bytes() * kDeepRing.eighths / 8 &&
         map_ring(tid, kDeepRing.data_bytes, kDeepRing.copy_bytes) == 0;
}

void StackRing::set_period(int64_t period_ns) {
  if (!is_open() || (event_ && period_ns != period_ns_ &&
                     ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period_ns) == 0)) {
    period_ns_ = period_ns;
  }
}

void StackRing::restart() {
  if (event_) ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period_ns_);
}

void StackRing::set_wakes(bool wakes) {
  wakes = wakes || is_small_;
  if (!event_ || wakes == wakes_) return;
  static const bool has_handler = [] {
    struct sigaction action {};
    action.sa_handler = [](int) { sample_timeout = {}; };
    return sigaction(kSampleSignal, &action, nullptr) == 0;
  }();
  const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(syscall(SYS_gettid))};
  if (has_handler && fcntl(event_.get(), F_SETOWN_EX, &owner) == 0 &&
      fcntl(event_.get(), F_SETSIG, kSampleSignal) == 0 &&
      fcntl(event_.get(), F_SETFL, wakes ? O_ASYNC : 0) == 0) {
    wakes_ = wakes;
  }
}

uint64_t StackRing::read(const std::function<void(const RawSample&)>& visit) {
  if (!is_open()) return 0;
  const auto counter = [&](size_t offset) -> auto& {
    return *reinterpret_cast<std::atomic<uint64_t>*>(page_ + offset);
  };
  const uint64_t head = counter(offsetof(perf_event_mmap_page, data_head)).load();
  std::atomic<uint64_t>& tail = counter(offsetof(perf_event_mmap_page, data_tail));
  const uint8_t* data = page_ + getpagesize();
  uint64_t lost = 0;
  std::vector<uint8_t> joined;
  for (uint64_t position = tail.load(); position < head; tail.store(position)) {
    const size_t offset = position % data_bytes_;
    perf_event_header header{};
    std::memcpy(&header, data + offset, sizeof header);
    if (header.size < sizeof header || header.size > head - position) {
      position = head;
      continue;
    }
    position += header.size;
    std::span<const uint8_t> record(data + offset, header.size);
    if (offset + header.size > data_bytes_) {
      joined.assign(data + offset, data + data_bytes_);
      joined.insert(joined.end(), data, data + header.size - joined.size());
      record = joined;
    }
    if (header.type == PERF_RECORD_LOST && record.size() >= 3 * sizeof lost) {
      uint64_t count = 0;
      std::memcpy(&count, record.data() + 2 * sizeof count, sizeof count);
      lost += count;
    } else if (header.type == PERF_RECORD_SAMPLE) {
      if (const std::optional<RawSample> sample = parse_sample(record, header.misc)) visit(*sample);
    }
  }
  return lost;
}

void await_sample(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kSampleSignal);
  sample_timeout = {timeout_ns / 1'000'000'000, timeout_ns % 1'000'000'000};
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &sample_timeout, nullptr, 0);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace lagline::observer

#include "recorder/switch_ring.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <utility>

#include "recorder/clock.h"
#include "recorder/perf_events.h"
#include "recorder/proc_files.h"

namespace lagline::recorder {
namespace {

constexpr uint16_t kSwitchedOut = 1 << 13;
constexpr uint16_t kWasPreempted = 1 << 14;

constinit const std::atomic<uint64_t> still_head = 0;

size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

/// Rings count against the locked-memory limit, so they are small.
size_t data_bytes() { return std::max<size_t>(page_bytes(), 16 << 10); }

/// The clock of the records, which neither a time namespace nor a preloaded library shifts.
int64_t kernel_clock_ns() {
  static constinit int64_t namespace_offset_ns = INT64_MIN;
  if (namespace_offset_ns == INT64_MIN) {
    char buffer[128];
    std::string_view line =
        format::after(format::read_start("/proc/self/timens_offsets", buffer), "monotonic");
    while (line.starts_with(' ')) line.remove_prefix(1);
    const int64_t sign = line.starts_with('-') ? -1 : 1;
    if (sign < 0) line.remove_prefix(1);
    namespace_offset_ns =
        sign * format::number_at(line) * 1'000'000'000 + format::number_at(line, 1);
  }
  timespec now{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec - namespace_offset_ns;
}

}  // namespace

const std::atomic<uint64_t>* SwitchRing::idle_head() { return &still_head; }

int SwitchRing::open(int32_t tid, bool with_switches, int64_t sample_period_ns) {
  const int event = open_ring_event(tid, with_switches, sample_period_ns);
  if (event < 0) return errno;
  // Mapped read-only, the ring overwrites its oldest records and needs no tail.
  void* memory = mmap(nullptr, page_bytes() + data_bytes(), PROT_READ, MAP_SHARED, event, 0);
  format::close_file(event);
  if (memory == MAP_FAILED) return ENOMEM;
  // A sleep that began earlier has no record of its start.
  const int64_t opened_ns = kernel_clock_ns();
  char buffer[1024];
  const char state = read_task(getpid(), tid, buffer).state();
  if (const Guard guard{lock_}) {
    position_ = 0;
    out_since_ns_ = with_switches && (state == 'S' || state == 'D') ? opened_ns : 0;
    out_preempted_ = false;
    page_ = static_cast<uint8_t*>(memory);
  }
  return 0;
}

void SwitchRing::close() {
  if (const Guard guard{lock_}) {
    catch_up({});
    if (uint8_t* page = page_.exchange(nullptr)) munmap(page, page_bytes() + data_bytes());
  }
}

const std::atomic<uint64_t>* SwitchRing::head() const {
  const uint8_t* page = page_;
  if (page == nullptr) return idle_head();
  return reinterpret_cast<const std::atomic<uint64_t>*>(page +
                                                        offsetof(perf_event_mmap_page, data_head));
}

void SwitchRing::add_switch(uint16_t flags, int64_t time_ns) {
  if ((flags & kSwitchedOut) != 0) {
    out_since_ns_ = time_ns;
    out_preempted_ = (flags & kWasPreempted) != 0;
    ++(out_preempted_ ? totals_.preemptions : totals_.blocks);
  } else if (out_since_ns_ != 0) {
    (out_preempted_ ? totals_.off.preempted_ns : totals_.off.blocked_ns) +=
        std::max<int64_t>(time_ns - out_since_ns_, 0);
    out_since_ns_ = 0;
  }
}

void SwitchRing::catch_up(Standing standing) {
  const uint64_t end = head()->load(std::memory_order_acquire);
  if (!is_open()) position_ = end;
  if (position_ == end) return;
  const size_t size = data_bytes();
  const auto* words = reinterpret_cast<const uint64_t*>(page_ + page_bytes());
  const auto word = [&](size_t index) {
    return words[(position_ / sizeof *words + index) % (size / sizeof *words)];
  };
  // For records that the kernel writes while these are read.
  constexpr size_t kMarginBytes = 256;
  while (position_ < end) {
    const auto header = std::bit_cast<perf_event_header>(word(0));
    if (end - position_ > size - kMarginBytes || header.size == 0) break;
    if (header.type == PERF_RECORD_SWITCH) add_switch(header.misc, word(1));
    if (header.type == PERF_RECORD_SAMPLE && hit_count_ < kMostHits) {
      hits_[hit_count_++] = {standing, word(1)};
    }
    position_ += header.size;
  }
  // Records differ in size, so once some are overwritten the start of the next cannot be found.
  if (std::exchange(position_, end) != end) {
    out_since_ns_ = 0;
    ++totals_.overruns;
  }
}

size_t SwitchRing::take_hits(const format::LiveThread& thread, size_t fewest, RawHit* out) {
  if (!lock_.try_acquire()) return 0;
  catch_up(standing_of(thread));
  const size_t count = hit_count_ >= fewest ? std::exchange(hit_count_, 0) : 0;
  std::copy_n(hits_, count, out);
  lock_.release();
  return count;
}

bool SwitchRing::try_read(Standing standing, OffCore& total, uint64_t& head_seen) {
  if (!lock_.try_acquire()) return false;
  catch_up(standing);
  total = totals_.off;
  head_seen = position_;
  lock_.release();
  return true;
}

bool SwitchRing::try_read(const format::LiveThread& thread, SwitchTotals& totals) {
  if (!lock_.try_acquire()) return false;
  const int64_t now_ns = kernel_clock_ns();
  catch_up(standing_of(thread));
  totals = totals_;
  const int64_t open_ns = out_since_ns_ != 0 ? std::max<int64_t>(now_ns - out_since_ns_, 0) : 0;
  (out_preempted_ ? totals.off.preempted_ns : totals.off.blocked_ns) += open_ns;
  totals.open_preempted_ns = out_preempted_ ? open_ns : 0;
  lock_.release();
  return true;
}

}  // namespace lagline::recorder

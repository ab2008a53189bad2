#include "recorder/switch_ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>

#include "format/switch_event.h"

namespace lagline::recorder {
namespace {

constexpr uint16_t kSwitchedOut = 1 << 13;
constexpr uint16_t kWasPreempted = 1 << 14;

struct SwitchRecord {
  perf_event_header header;
  int64_t time_ns;
};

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

int SwitchRing::open(int32_t tid) {
  const int event = format::open_switch_event(tid);
  if (event < 0) return errno;
  // Mapped read-only, the ring overwrites its oldest records and needs no tail.
  void* memory = mmap(nullptr, page_bytes() + data_bytes(), PROT_READ, MAP_SHARED, event, 0);
  format::close_file(event);
  if (memory == MAP_FAILED) return ENOMEM;
  if (const Guard guard{lock_}) {
    position_ = 0;
    out_since_ns_ = 0;
    page_ = static_cast<uint8_t*>(memory);
  }
  return 0;
}

void SwitchRing::close() {
  if (const Guard guard{lock_}) {
    if (uint8_t* page = page_.exchange(nullptr)) munmap(page, page_bytes() + data_bytes());
  }
}

const std::atomic<uint64_t>* SwitchRing::head() const {
  const uint8_t* page = page_;
  if (page == nullptr) return idle_head();
  return reinterpret_cast<const std::atomic<uint64_t>*>(page +
                                                        offsetof(perf_event_mmap_page, data_head));
}

void SwitchRing::catch_up() {
  const uint64_t end = head()->load(std::memory_order_acquire);
  if (!is_open()) position_ = end;
  if (position_ == end) return;
  const size_t size = data_bytes();
  const uint8_t* data = page_ + page_bytes();
  // The margin is for records that the kernel writes while these are read.
  const size_t safe_bytes = size - 16 * sizeof(SwitchRecord);
  if (end - position_ > safe_bytes) {
    position_ = end - safe_bytes;
    out_since_ns_ = 0;
    ++totals_.overruns;
  }
  for (; position_ < end; position_ += sizeof(SwitchRecord)) {
    const auto& record = *reinterpret_cast<const SwitchRecord*>(data + position_ % size);
    if (record.header.type != PERF_RECORD_SWITCH) continue;
    if ((record.header.misc & kSwitchedOut) != 0) {
      out_since_ns_ = record.time_ns;
      out_preempted_ = (record.header.misc & kWasPreempted) != 0;
      ++(out_preempted_ ? totals_.preemptions : totals_.blocks);
    } else if (out_since_ns_ != 0) {
      (out_preempted_ ? totals_.off.preempted_ns : totals_.off.blocked_ns) +=
          std::max<int64_t>(record.time_ns - out_since_ns_, 0);
      out_since_ns_ = 0;
    }
  }
}

bool SwitchRing::try_read(OffCore& total, uint64_t& head_seen) {
  if (!lock_.try_acquire()) return false;
  catch_up();
  total = totals_.off;
  head_seen = position_;
  lock_.release();
  return true;
}

bool SwitchRing::try_read(SwitchTotals& totals) {
  if (!lock_.try_acquire()) return false;
  const int64_t now_ns = kernel_clock_ns();
  catch_up();
  totals = totals_;
  const int64_t open_ns = out_since_ns_ != 0 ? std::max<int64_t>(now_ns - out_since_ns_, 0) : 0;
  (out_preempted_ ? totals.off.preempted_ns : totals.off.blocked_ns) += open_ns;
  totals.open_preempted_ns = out_preempted_ ? open_ns : 0;
  lock_.release();
  return true;
}

}  // namespace lagline::recorder

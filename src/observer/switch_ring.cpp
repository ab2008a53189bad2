#include "observer/switch_ring.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "format/perf_events.h"
#include "observer/proc_files.h"

namespace lagline::observer {
namespace {

constexpr uint16_t kSwitchedOut = 1 << 13;
constexpr uint16_t kWasPreempted = 1 << 14;
/// Rings count against the locked-memory limit, so one grows only if its thread switches often.
constexpr size_t kFirstRingBytes = 16 << 10;
constexpr size_t kLargestRingBytes = 1 << 20;

}  // namespace

SwitchRing::~SwitchRing() {
  if (is_open()) munmap(page_, getpagesize() + data_bytes_);
}

int SwitchRing::open(int32_t pid, int32_t tid) {
  pid_ = pid;
  tid_ = tid;
  return map_ring(std::max<size_t>(getpagesize(), kFirstRingBytes));
}

/// Keeps the ring that it has if it gets no other.
int SwitchRing::map_ring(size_t data_bytes) {
  const Descriptor event(format::open_ring_event(tid_, true, 0));
  if (!event) return errno;
  // Mapped read-only, the ring overwrites its oldest records and needs no tail.
  void* memory = mmap(nullptr, getpagesize() + data_bytes, PROT_READ, MAP_SHARED, event.get(), 0);
  if (memory == MAP_FAILED) return ENOMEM;
  // A sleep that began earlier has no record of its start.
  if (!is_open()) {
    const int64_t opened_ns = perf_clock_ns();
    char buffer[1024];
    const char state = read_task(pid_, tid_, buffer).state();
    out_since_ns_ = state == 'S' || state == 'D' ? opened_ns : 0;
  } else {
    munmap(page_, getpagesize() + data_bytes_);
  }
  page_ = static_cast<uint8_t*>(memory);
  data_bytes_ = data_bytes;
  position_ = 0;
  return 0;
}

void SwitchRing::add_switch(uint16_t flags, int64_t perf_ns, const ProcessClock& clock,
                            std::vector<Happening>& out) {
  if ((flags & kSwitchedOut) != 0) {
    out_since_ns_ = perf_ns;
    out_preempted_ = (flags & kWasPreempted) != 0;
    ++(out_preempted_ ? totals_.preemptions : totals_.blocks);
  } else if (out_since_ns_ != 0) {
    const int64_t off_ns = std::max<int64_t>(perf_ns - std::exchange(out_since_ns_, 0), 0);
    (out_preempted_ ? totals_.preempted_ns : totals_.blocked_ns) += off_ns;
    // The clocks' rates agree only nearby, so a long time is taken near its end.
    const Time middle = clock.ticks_at(perf_ns - std::min(off_ns / 2, format::kSliceNs));
    out.push_back({middle, out_preempted_ ? Happening::Kind::preempted : Happening::Kind::blocked,
                   static_cast<uint64_t>(off_ns)});
  }
}

void SwitchRing::read(const ProcessClock& clock, std::vector<Happening>& out, int64_t until_ns) {
  if (!is_open()) return;
  const auto& head = *reinterpret_cast<const std::atomic<uint64_t>*>(
      page_ + offsetof(perf_event_mmap_page, data_head));
  const uint64_t end = head.load(std::memory_order_acquire);
  const auto* words = reinterpret_cast<const uint64_t*>(page_ + getpagesize());
  const auto word = [&](size_t index) {
    return words[(position_ / sizeof *words + index) & (data_bytes_ / sizeof *words - 1)];
  };
  const bool is_filling = end - position_ > data_bytes_ / 2;
  while (position_ < end) {
    const auto header = std::bit_cast<perf_event_header>(word(0));
    const uint64_t perf_ns = word(1);
    // The kernel goes on writing while this reads.
    constexpr size_t kMarginBytes = 256;
    if (head.load(std::memory_order_acquire) - position_ > data_bytes_ - kMarginBytes ||
        header.size == 0)
      break;
    if (header.type == PERF_RECORD_SWITCH && std::cmp_greater(perf_ns, until_ns)) return;
    if (header.type == PERF_RECORD_SWITCH) add_switch(header.misc, perf_ns, clock, out);
    position_ += header.size;
  }
  // Records differ in size, so once some are overwritten the start of the next cannot be found.
  if (std::exchange(position_, end) != end) {
    out_since_ns_ = 0;
    ++totals_.overruns;
  }
  if (is_filling && may_grow_ && data_bytes_ < kLargestRingBytes) {
    may_grow_ = map_ring(std::min(8 * data_bytes_, kLargestRingBytes)) == 0;
    // Whatever the old ring got meanwhile is lost.
    if (may_grow_) out_since_ns_ = 0;
  }
}

SwitchTotals SwitchRing::totals(int64_t perf_ns) const {
  SwitchTotals totals = totals_;
  const int64_t open_ns = out_since_ns_ != 0 ? std::max<int64_t>(perf_ns - out_since_ns_, 0) : 0;
  (out_preempted_ ? totals.preempted_ns : totals.blocked_ns) += open_ns;
  totals.open_preempted_ns = out_preempted_ ? open_ns : 0;
  return totals;
}

}  // namespace lagline::observer

#include "observer/gpu_gauge.h"

#include <algorithm>
#include <span>

#include "format/clocks.h"
#include "format/system_files.h"

namespace lagline::observer {
namespace {

using nvidia::Nvml;

constexpr uint32_t kMaxGpuNeighbours = 128;
/// The driver updates its figures of use only a few times a second, and asking for them is slow.
constexpr int64_t kUseAskedEveryNs = 500'000'000;

}  // namespace

/// Fills in how much the others used the device, if it is time to ask and the driver tells.
void GpuGauge::ask_neighbour_use(format::GpuWitness& witness) {
  const int64_t now_ns = format::monotonic_ns();
  if (nvml_pid_ == 0 || now_ns - use_asked_ns_ < kUseAskedEveryNs) return;
  use_asked_ns_ = now_ns;
  Nvml::ProcessUse uses[kMaxGpuNeighbours];
  uint32_t count = std::size(uses);
  if (nvml_.process_use(handle_, uses, &count, use_seen_until_us_) != 0) return;
  witness.neighbour_percent = 0;
  for (const Nvml::ProcessUse& use : std::span(uses, std::min(count, kMaxGpuNeighbours))) {
    use_seen_until_us_ = std::max(use_seen_until_us_, use.unix_us);
    const auto percent = static_cast<int32_t>(use.sm_percent);
    if (use.pid == nvml_pid_ || percent <= witness.neighbour_percent) continue;
    witness.neighbour_percent = percent;
    witness.neighbour_pid = static_cast<int32_t>(use.pid);
  }
}

void GpuGauge::ask_neighbours(format::GpuWitness& witness) {
  Nvml::Process processes[kMaxGpuNeighbours];
  uint32_t count = std::size(processes);
  // The process has used the device, so an empty list means that processes are hidden, or that its
  // context is gone.
  if (nvml_.processes(handle_, &count, processes) != 0 || count == 0) return;
  const std::span listed(processes, std::min(count, kMaxGpuNeighbours));
  if (pid_ != 0 && std::ranges::count(listed, pid_, &Nvml::Process::pid) > 0) nvml_pid_ = pid_;
  if (nvml_pid_ == 0 && count == 1) nvml_pid_ = listed[0].pid;
  witness.neighbours = static_cast<int32_t>(count) - 1;
  for (const Nvml::Process& process : listed) {
    if (process.pid == nvml_pid_) {
      if (process.used_bytes != UINT64_MAX) witness.used_bytes = process.used_bytes;
    } else if (nvml_pid_ != 0) {
      witness.neighbour_pid = static_cast<int32_t>(process.pid);
    }
  }
  if (witness.neighbours > 0) ask_neighbour_use(witness);
}

GpuReading GpuGauge::read(format::Time now) {
  GpuReading reading{.witness = {.device = device_, .time = now}};
  format::GpuWitness& witness = reading.witness;
  uint32_t mhz = 0;
  if (nvml_.clock(handle_, Nvml::kSmClock, &mhz) == 0) {
    witness.clock_mhz = static_cast<int32_t>(mhz);
  }
  uint64_t reasons = 0;
  if (nvml_.throttle_reasons(handle_, &reasons) == 0) {
    witness.throttle = reasons & format::kAnyThrottle;
  }
  ask_neighbours(witness);
  // Only in the driver's own numbering does a process number mean the same in /proc.
  if (witness.neighbour_pid != 0 && nvml_pid_ == pid_) {
    char stat[1024];
    reading.neighbour = format::read_process_stat(witness.neighbour_pid, stat).name();
  }
  return reading;
}

}  // namespace lagline::observer

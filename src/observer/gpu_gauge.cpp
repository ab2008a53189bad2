#include "observer/gpu_gauge.h"

#include <algorithm>
#include <span>
#include <vector>

#include "format/clocks.h"
#include "format/system_files.h"

namespace lagline::observer {
namespace {

using nvidia::Nvml;

constexpr uint32_t kMaxGpuNeighbours = 128;
/// The driver updates its figures of use only a few times a second, and asking for them is slow.
constexpr int64_t kUseAskedEveryNs = 500'000'000;

std::vector<Nvml::Process> listed_by(decltype(Nvml::processes) ask, Nvml::Device handle) {
  std::vector<Nvml::Process> processes(kMaxGpuNeighbours);
  uint32_t count = processes.size();
  if (ask == nullptr || ask(handle, &count, processes.data()) != 0) return {};
  processes.resize(std::min(count, kMaxGpuNeighbours));
  return processes;
}

/// Clients of MPS take the place of their server, which is among the others.
std::vector<Nvml::Process> with_clients(std::vector<Nvml::Process> others,
                                        std::vector<Nvml::Process> clients) {
  std::erase_if(others, [&](const Nvml::Process& each) {
    return std::ranges::count(clients, each.pid, &Nvml::Process::pid) > 0;
  });
  // The server holds next to no memory of its own.
  if (!others.empty())
    others.erase(std::ranges::min_element(others, {}, &Nvml::Process::used_bytes));
  clients.insert(clients.end(), others.begin(), others.end());
  return clients;
}

}  // namespace

GpuGauge::GpuGauge(const Nvml& nvml, Nvml::Device handle, uint32_t device, int32_t pid)
    : nvml_(nvml),
      handle_(handle),
      whole_(handle),
      device_(device),
      pid_(static_cast<uint32_t>(pid)) {
  if (nvml.whole_device_of == nullptr || nvml.whole_device_of(handle, &whole_) != 0)
    whole_ = handle;
}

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
  std::vector<Nvml::Process> listed = listed_by(nvml_.processes, handle_);
  const std::vector<Nvml::Process> clients = listed_by(nvml_.mps_clients, handle_);
  if (!clients.empty()) listed = with_clients(std::move(listed), clients);
  // The process has used the device, so an empty list means that processes are hidden, or that its
  // context is gone.
  if (listed.empty()) return;
  const size_t count = listed.size();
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
  // All use by clients of MPS is put down to their server.
  if (witness.neighbours > 0 && clients.empty() && whole_ == handle_) ask_neighbour_use(witness);
}

GpuReading GpuGauge::read(format::Time now) {
  GpuReading reading{.witness = {.device = device_, .time = now}};
  format::GpuWitness& witness = reading.witness;
  uint32_t mhz = 0;
  if (nvml_.clock(whole_, Nvml::kSmClock, &mhz) == 0) {
    witness.clock_mhz = static_cast<int32_t>(mhz);
  }
  uint64_t reasons = 0;
  if (nvml_.throttle_reasons(whole_, &reasons) == 0) {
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

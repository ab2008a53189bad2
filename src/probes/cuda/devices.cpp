#include "probes/cuda/devices.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <utility>

#include "format/system_files.h"
#include "probes/cuda/bounded_table.h"
#include "probes/cuda/ledger.h"
#include "recorder/settings.h"

namespace lagline::cuda {
namespace {

using nvidia::Nvml;

constexpr char kWitnessSource[] = "gpu-witness";
constexpr uint32_t kMaxNeighbours = 128;
/// The driver updates its figures of use only a few times a second, and asking for them is slow.
constexpr int64_t kUseAskedEveryMs = 500;
constexpr uint32_t kMaxLibraries = 2048;

struct WitnessedDevice {
  nvidia::DeviceFacts facts;
  bool looked_up;
  Nvml::Device handle;
  /// As NVML numbers processes, which in a container is not as this one does. 0 while unknown.
  uint32_t own_pid;
  Time use_asked;
  uint64_t use_seen_until_us;
};

WitnessedDevice witnessed_devices[format::kMaxGpuDevices];
std::atomic<uint32_t> claimed_devices;
std::atomic<uint32_t> described_devices;
Nvml nvml;
enum class NvmlState { untried, ready, failed } nvml_state;
BoundedTable<PackedKey, bool, kMaxLibraries> listed_libraries;
uint32_t classes_at_last_listing;

bool start_nvml() {
  if (nvml_state == NvmlState::untried) {
    const Problem problem = nvml.open();
    nvml_state = problem ? NvmlState::failed : NvmlState::ready;
    recorder::set_source(kWitnessSource, !problem, problem.line().view());
  }
  return nvml_state == NvmlState::ready;
}

bool look_up_device(WitnessedDevice& device) {
  if (!std::exchange(device.looked_up, true)) {
    if (const Status status = nvml.device_by_uuid(device.facts.uuid, &device.handle)) {
      device.handle = nullptr;
      const Message reason =
          Message::of("NVML cannot see %s (%s)", device.facts.uuid, nvml.error_string(status));
      recorder::set_source(kWitnessSource, false, reason.view());
    }
  }
  return device.handle != nullptr;
}

/// Fills in how much the others used the device, if it is time to ask and the driver tells.
void ask_neighbour_use(WitnessedDevice& device, format::GpuWitness& witness) {
  if (device.own_pid == 0 || witness.time - device.use_asked < ticks_for_ms(kUseAskedEveryMs))
    return;
  device.use_asked = witness.time;
  Nvml::ProcessUse uses[kMaxNeighbours];
  uint32_t count = std::size(uses);
  const Status status = nvml.process_use(device.handle, uses, &count, device.use_seen_until_us);
  if (status != 0) return;
  witness.neighbour_percent = 0;
  for (const Nvml::ProcessUse& use : std::span(uses, std::min(count, kMaxNeighbours))) {
    device.use_seen_until_us = std::max(device.use_seen_until_us, use.unix_us);
    const auto percent = static_cast<int32_t>(use.sm_percent);
    if (use.pid == device.own_pid || percent <= witness.neighbour_percent) continue;
    witness.neighbour_percent = percent;
    witness.neighbour_pid = static_cast<int32_t>(use.pid);
  }
}

void ask_neighbours(WitnessedDevice& device, format::GpuWitness& witness) {
  Nvml::Process processes[kMaxNeighbours];
  uint32_t count = std::size(processes);
  // This process has used the device, so an empty list means that processes are hidden, or that
  // its context is gone.
  if (nvml.processes(device.handle, &count, processes) != 0 || count == 0) return;
  const std::span listed(processes, std::min(count, kMaxNeighbours));
  for (const Nvml::Process& process : listed) {
    if (process.pid == static_cast<uint32_t>(getpid())) device.own_pid = process.pid;
  }
  if (device.own_pid == 0 && count == 1) device.own_pid = listed[0].pid;
  witness.neighbours = static_cast<int32_t>(count) - 1;
  for (const Nvml::Process& process : listed) {
    if (process.pid == device.own_pid) {
      if (process.used_bytes != UINT64_MAX) witness.used_bytes = process.used_bytes;
    } else if (device.own_pid != 0) {
      witness.neighbour_pid = static_cast<int32_t>(process.pid);
    }
  }
  if (witness.neighbours > 0) ask_neighbour_use(device, witness);
}

void witness_device(uint32_t number, WitnessedDevice& device) {
  format::GpuWitness witness{.device = number, .time = recorder::ticks()};
  uint32_t mhz = 0;
  if (nvml.clock(device.handle, Nvml::kSmClock, &mhz) == 0) {
    witness.clock_mhz = static_cast<int32_t>(mhz);
  }
  uint64_t reasons = 0;
  if (nvml.throttle_reasons(device.handle, &reasons) == 0) {
    witness.throttle = reasons & format::kAnyThrottle;
  }
  ask_neighbours(device, witness);
  char stat[1024];
  // Only in the driver's own numbering does a process number mean the same in /proc.
  if (witness.neighbour_pid != 0 && device.own_pid == static_cast<uint32_t>(getpid())) {
    witness.neighbour = format::read_process_stat(witness.neighbour_pid, stat).name();
  }
  recorder::emit(format::Stream::timeline, witness);
}

int list_library(dl_phdr_info* module, size_t, void* batch) {
  const char* name = *module->dlpi_name != '\0' ? module->dlpi_name : recorder::settings().program;
  bool* listed = listed_libraries.touch({module->dlpi_addr ^ std::strlen(name)});
  if (listed == nullptr || std::exchange(*listed, true)) return 0;
  char path[PATH_MAX];
  struct stat status {};
  if (realpath(name, path) != nullptr && stat(path, &status) == 0) {
    static_cast<Batch*>(batch)->add(
        format::GpuLibrary{path, static_cast<uint64_t>(status.st_size), status.st_mtime});
  }
  return 0;
}

}  // namespace

void describe_new_devices() {
  const uint32_t used = devices_in_use();
  for (uint32_t fresh = used & ~claimed_devices.fetch_or(used); fresh != 0; fresh &= fresh - 1) {
    const uint32_t number = __builtin_ctz(fresh);
    const nvidia::DeviceFacts& facts = witnessed_devices[number].facts =
        driver.describe(static_cast<int>(number));
    described_devices |= 1U << number;
    recorder::emit(
        format::Stream::catalog,
        format::GpuDevice{number, facts.name, facts.uuid, static_cast<uint32_t>(facts.sm),
                          static_cast<uint32_t>(facts.multiprocessors), facts.memory_bytes});
  }
}

void witness_devices() {
  if (described_devices == 0 || !start_nvml()) return;
  for (uint32_t rest = described_devices; rest != 0; rest &= rest - 1) {
    const uint32_t number = __builtin_ctz(rest);
    if (look_up_device(witnessed_devices[number]))
      witness_device(number, witnessed_devices[number]);
  }
}

void list_new_libraries() {
  const uint32_t classes = class_count();
  if (classes == classes_at_last_listing) return;
  if (classes_at_last_listing == 0 && !listed_libraries.reserve()) return;
  classes_at_last_listing = classes;
  Batch batch(format::Stream::catalog);
  dl_iterate_phdr(list_library, &batch);
}

}  // namespace lagline::cuda

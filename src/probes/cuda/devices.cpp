#include "probes/cuda/devices.h"

#include <link.h>
#include <sys/stat.h>

#include <climits>
#include <utility>

#include "probes/cuda/ledger.h"
#include "recorder/recording.h"
#include "recorder/settings.h"

namespace lagline::cuda {
namespace {

constexpr uint32_t kMaxLibraries = 2048;

std::atomic<uint32_t> described_devices;
BoundedTable<PackedKey, bool, kMaxLibraries> listed_libraries;
uint32_t classes_at_last_listing;

void show_to_observer(uint32_t number, const nvidia::DeviceFacts& facts) {
  recorder::Recording* recording = recorder::active_recording();
  if (recording == nullptr) return;
  format::LiveGpus& gpus = recording->live->gpus;
  static_assert(sizeof gpus.uuids[0] == sizeof facts.uuid);
  std::ranges::copy(facts.uuid, gpus.uuids[number]);
  gpus.in_use |= 1U << number;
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
  for (uint32_t fresh = used & ~described_devices.fetch_or(used); fresh != 0; fresh &= fresh - 1) {
    const uint32_t number = __builtin_ctz(fresh);
    const nvidia::DeviceFacts facts = driver.describe(static_cast<int>(number));
    show_to_observer(number, facts);
    recorder::emit(
        format::Stream::catalog,
        format::GpuDevice{number, facts.name, facts.uuid, static_cast<uint32_t>(facts.sm),
                          static_cast<uint32_t>(facts.multiprocessors), facts.memory_bytes});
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

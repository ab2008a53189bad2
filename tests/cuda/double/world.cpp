// What the double's devices show to every process.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iterator>

#include "double.h"

namespace {

struct SharedDevice {
  std::atomic<uint32_t> user;
  /// A world is never changed once it is counted, so a reader needs no lock.
  std::atomic<uint32_t> world_count;
  DoubleWorld worlds[16];
};

SharedDevice* map_devices() {
  constexpr size_t kBytes = kDoubleDevices * sizeof(SharedDevice);
  const char* path = std::getenv("DOUBLE_WORLD");
  const int file = path != nullptr ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (file >= 0 && ftruncate(file, kBytes) != 0) std::abort();
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (file >= 0) close(file);
  return static_cast<SharedDevice*>(memory);
}

SharedDevice* const shared_devices = map_devices();

}  // namespace

DoubleWorld double_world(uint32_t device) {
  const uint32_t count = shared_devices[device].world_count;
  return count > 0 ? shared_devices[device].worlds[count - 1] : DoubleWorld{};
}

void double_set_world(uint32_t device, const DoubleWorld& world) {
  SharedDevice& shared = shared_devices[device];
  if (shared.world_count == std::size(shared.worlds)) std::abort();
  shared.worlds[shared.world_count] = world;
  ++shared.world_count;
}

uint32_t double_user(uint32_t device) { return shared_devices[device].user; }

void double_note_use(uint32_t device) {
  static const pid_t kSelf = getpid();
  shared_devices[device].user = kSelf;
}

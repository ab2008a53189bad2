#include "recorder/memory.h"

#include <sys/mman.h>

#include "recorder/keep_errno.h"

namespace lagline::recorder {

void* reserve(size_t bytes) {
  const KeepErrno keep;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  // A huge page would turn one touched byte into 2 MB.
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return memory;
}

void release(void* memory, size_t bytes) {
  const KeepErrno keep;
  if (memory != nullptr) munmap(memory, bytes);
}

void* reserve_wiped_on_fork(size_t bytes) {
  constexpr int kWipeOnFork = 18;
  const KeepErrno keep;
  void* memory = reserve(bytes);
  if (memory != nullptr) madvise(memory, bytes, kWipeOnFork);
  return memory;
}

}  // namespace lagline::recorder

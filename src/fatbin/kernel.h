#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lagline::fatbin {

/// What a compiled kernel uses. The figures are those of `cuobjdump -res-usage`.
struct Resources {
  /// Per thread.
  uint32_t registers = 0;
  /// Static shared memory per block, `reserved_shared_bytes` included.
  uint64_t shared_bytes = 0;
  /// From sm_90 on, a cubin counts the driver's 1 KiB in with a kernel's shared memory.
  uint64_t reserved_shared_bytes = 0;
  /// Constant bank 0: the parameters and what the driver puts before them.
  uint64_t constant_bytes = 0;
  /// Per thread: local arrays, spilled registers and callees' frames. Unknown with recursion.
  std::optional<uint64_t> stack_bytes;
  /// Per thread, outside the stack.
  uint64_t local_bytes = 0;
  uint32_t barriers = 0;
  /// False before the device link, which has yet to add shared memory, stack and callees.
  bool linked = true;
};

struct Kernel {
  /// Mangled, as the runtime and CUPTI give it; see `demangle`.
  std::string symbol;
  /// Nothing for PTX, whose resources the driver settles when it compiles it.
  std::optional<Resources> resources;
};

}  // namespace lagline::fatbin

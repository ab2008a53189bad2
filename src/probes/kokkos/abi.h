// The types of Kokkos's tool interface, which have not changed since 3.4. A test holds them against
// Kokkos's own header.
#pragma once

#include <cstddef>
#include <cstdint>

#include "format/kokkos_settings.h"

namespace lagline::kokkos {

/// That of Kokkos 3.6 to 4.4: what tools are told when no Kokkos has spoken.
inline constexpr uint64_t kInterfaceVersion = 20211015;

struct SpaceHandle {
  char name[64];
};

struct ToolSettings {
  bool requires_global_fencing;
  bool padding[255];
};

struct ToolActions {
  void (*fence)(uint32_t device);
  void (*padding[31])();
};

// Tuning's arguments are only passed on, so their size and class are all that matters.
struct TuningValue {
  uint64_t words[10];
};
struct TuningGoal {
  size_t type;
  int goal;
};

/// Whether a device id names a back end whose kernels run on after their launch has returned.
constexpr bool is_accelerator(uint32_t device) {
  enum Type { cuda = 2, hip = 3, openmp_target = 4, sycl = 7, openacc = 8 };
  const uint32_t type = device >> 24;
  return type == cuda || type == hip || type == openmp_target || type == sycl || type == openacc;
}

/// What a tool exports. The rest is null.
struct Hooks {
#define LAGLINE_KOKKOS_MEMBER(name, ...) void (*name)(__VA_ARGS__);
  LAGLINE_KOKKOS_HOOKS(LAGLINE_KOKKOS_MEMBER)
#undef LAGLINE_KOKKOS_MEMBER
};

}  // namespace lagline::kokkos

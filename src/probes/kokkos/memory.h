// Keeps the books of Kokkos's allocations: what each space holds over time, and under which labels.
#pragma once

#include <string_view>

#include "probes/kokkos/abi.h"

namespace lagline::kokkos {

/// The handle's text need not end in a zero byte.
std::string_view space_name(const SpaceHandle& space);

void record_allocation(const SpaceHandle& space, const char* label, const void* address,
                       uint64_t bytes);
void record_free(const SpaceHandle& space, const void* address, uint64_t bytes);
/// For the child of a fork, which starts books of its own.
void forget_allocations();

}  // namespace lagline::kokkos

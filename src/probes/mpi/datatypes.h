// The sizes of datatypes. Only predefined ones are remembered: a derived one's handle may be freed
// and used again where we do not see it.
#pragma once

#include "probes/mpi/library.h"

namespace lagline::mpi {

inline constexpr int kTypeSlotBits = 8;
inline constexpr int kTypeSizeBits = 16;
/// By Language. Each holds a handle, and its size in the low bits.
[[gnu::visibility("hidden")]] extern std::atomic<uint64_t> known_types[2][1 << kTypeSlotBits];

uint64_t ask_type_bytes(Language language, Word handle);

/// Only for a datatype that a call has just used with success.
template <Language kLanguage>
[[gnu::always_inline]] inline uint64_t type_bytes(Word handle) {
  const uint64_t known =
      known_types[static_cast<int>(kLanguage)][slot_of<kTypeSlotBits>(handle)].load(
          std::memory_order_relaxed);
  if (known >> kTypeSizeBits == handle) [[likely]] {
    return known & ((1 << kTypeSizeBits) - 1);
  }
  return ask_type_bytes(kLanguage, handle);
}

}  // namespace lagline::mpi

// A hash index over a table that only grows. Look-ups take no lock; the table's owner serialises
// insertions. The table must stay well below the index's size.
#pragma once

#include <atomic>
#include <cstdint>

namespace lagline::recorder {

template <int kBits>
struct IdIndex {
  static constexpr size_t kSlots = size_t{1} << kBits;

  /// The id for which `matches` holds, or 0.
  template <class Matches>
  uint32_t find(uint64_t hash, Matches matches) const {
    for (size_t slot = hash >> (64 - kBits);; slot = (slot + 1) % kSlots) {
      const uint32_t id = ids[slot].load(std::memory_order_acquire);
      if (id == 0 || matches(id)) return id;
    }
  }

  /// The table's entry must be complete.
  void insert(uint64_t hash, uint32_t id) {
    size_t slot = hash >> (64 - kBits);
    while (ids[slot].load(std::memory_order_relaxed) != 0) slot = (slot + 1) % kSlots;
    ids[slot].store(id, std::memory_order_release);
  }

  std::atomic<uint16_t> ids[kSlots];
};

}  // namespace lagline::recorder

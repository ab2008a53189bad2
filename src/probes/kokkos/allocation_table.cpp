#include "probes/kokkos/allocation_table.h"

#include <utility>

#include "format/hash.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {

size_t AllocationTable::home_of(uintptr_t address) const {
  return (format::mix(0, address) >> 32) & (capacity_ - 1);
}

void AllocationTable::place(const Allocation& allocation) {
  size_t slot = home_of(allocation.address);
  while (slots_[slot].address != 0) slot = after(slot);
  slots_[slot] = allocation;
}

bool AllocationTable::grow() {
  constexpr size_t kFirstCapacity = 512;
  constexpr size_t kMostCapacity = 1 << 18;
  const size_t capacity = capacity_ == 0 ? kFirstCapacity : 2 * capacity_;
  if (capacity > kMostCapacity) return false;
  auto* slots = static_cast<Allocation*>(recorder::reserve(capacity * sizeof(Allocation)));
  if (slots == nullptr) return false;
  const std::span old(std::exchange(slots_, slots), std::exchange(capacity_, capacity));
  for (const Allocation& allocation : old) {
    if (allocation.address != 0) place(allocation);
  }
  if (!old.empty()) recorder::release(old.data(), old.size_bytes());
  return true;
}

bool AllocationTable::add(const Allocation& allocation) {
  if (size_ >= capacity_ / 4 * 3 && !grow()) return false;
  place(allocation);
  ++size_;
  return true;
}

std::optional<Allocation> AllocationTable::take(uint32_t space, uintptr_t address) {
  if (size_ == 0) return std::nullopt;
  size_t hole = home_of(address);
  for (; slots_[hole].address != address || slots_[hole].space != space; hole = after(hole)) {
    if (slots_[hole].address == 0) return std::nullopt;
  }
  const Allocation taken = slots_[hole];
  // Entries that were pushed past the hole move back, so that no search stops short of them.
  for (size_t slot = after(hole); slots_[slot].address != 0; slot = after(slot)) {
    const size_t pushed = (slot - home_of(slots_[slot].address)) & (capacity_ - 1);
    if (pushed >= ((slot - hole) & (capacity_ - 1))) {
      slots_[hole] = slots_[slot];
      hole = slot;
    }
  }
  slots_[hole].address = 0;
  --size_;
  return taken;
}

}  // namespace lagline::kokkos

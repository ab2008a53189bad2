// The live allocations by address: a hash table that doubles, up to a limit.
#pragma once

#include <cstdint>
#include <optional>

namespace lagline::kokkos {

struct Allocation {
  /// 0 marks a free slot.
  uintptr_t address;
  uint64_t bytes;
  /// Two devices may use one address.
  uint32_t space;
  uint32_t view;
};

/// Starts as zeroes. Its owner serialises all use.
class AllocationTable {
 public:
  /// Returns false if there is no room. The address must not be in the table.
  bool add(const Allocation& allocation);
  std::optional<Allocation> take(uint32_t space, uintptr_t address);

 private:
  size_t home_of(uintptr_t address) const;
  size_t after(size_t slot) const { return (slot + 1) & (capacity_ - 1); }
  void place(const Allocation& allocation);
  bool grow();

  Allocation* slots_;
  size_t capacity_;
  size_t size_;
};

}  // namespace lagline::kokkos

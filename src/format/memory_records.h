// The records of memory that a program allocates by name, such as Kokkos's views. In the catalog, a
// later record with the same id replaces an earlier.
#pragma once

#include "format/records.h"

namespace lagline::format {

inline constexpr uint32_t kMaxMemorySpaces = 32;
inline constexpr uint32_t kMaxViews = 4096;

/// A kind of memory, such as "Host" or "Cuda".
struct MemorySpace {
  static constexpr auto kType = RecordType{60};
  uint32_t id = 0;
  std::string_view name;
  uint64_t live_bytes = 0;
  uint64_t peak_bytes = 0;
  Time peak_time = 0;
  /// How often `peak_bytes` has grown.
  uint64_t peaks = 0;
  uint64_t allocations = 0;
  /// Allocations that found no room in the table, and so are in none of the sizes.
  uint64_t untracked = 0;

  void fields(auto&& visit) {
    visit(id, name, live_bytes, peak_bytes, Instant{peak_time}, peaks, allocations, untracked);
  }
};

struct MemoryAmount {
  uint64_t count = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) { visit(count, bytes); }
};

/// All allocations with one label in one space.
struct MemoryView {
  static constexpr auto kType = RecordType{61};
  uint32_t id = 0;
  uint32_t space = 0;
  std::string_view label;
  MemoryAmount live;
  /// What was live at the space's peak number `peak`. If the space has had a later peak, the view
  /// has not changed since, and `live` is its share of that. So a new peak touches no other view.
  MemoryAmount earlier;
  uint64_t peak = 0;

  MemoryAmount at_peak(const MemorySpace& owner) const {
    return peak >= owner.peaks ? earlier : live;
  }

  void fields(auto&& visit) { visit(id, space, label, live, earlier, peak); }
};

/// In the timeline: a space's use after a change. There are at most a dozen a second.
struct MemoryLevel {
  static constexpr auto kType = RecordType{62};
  uint32_t space = 0;
  Time time = 0;
  uint64_t bytes = 0;
  /// The most after any change since the space's previous record.
  uint64_t high_bytes = 0;
  Time high_time = 0;

  void fields(auto&& visit) { visit(space, Instant{time}, bytes, high_bytes, Instant{high_time}); }
};

}  // namespace lagline::format

// When the program's loops came round. The analysis finds its steps in these records.
#pragma once

#include <algorithm>
#include <span>

#include "format/records.h"

namespace lagline::format {

/// In the timeline: the latest occurrences of something that recurs evenly.
struct Beats {
  static constexpr RecordType kType = RecordType{105};
  /// What `id` is that of. The later ones tell the steps better.
  enum class Of : uint8_t { cell, exchange_kind, gpu_class };

  Of of = Of::cell;
  uint32_t id = 0;
  /// How often it has occurred, with the last of these.
  uint64_t count = 0;
  Time last = 0;
  struct Interval {
    Time length = 0;

    void fields(auto&& visit) { visit(Duration{length}); }
  };
  /// From each to the next, the latest first. No interval is in two records.
  List<Interval, kSamplesPerRow - 1> intervals;

  void fields(auto&& visit) { visit(of, id, count, Instant{last}, intervals); }
};

/// The ends of something's last occurrences, each at its number modulo the size.
struct Recurring {
  uint32_t id = 0;
  uint64_t count = 0;
  Time ends[kSamplesPerRow] = {};

  void add(Time end) { ends[count++ % kSamplesPerRow] = end; }
  Time end(uint64_t back) const { return ends[(count - 1 - back) % kSamplesPerRow]; }
  uint64_t known_intervals() const { return std::min<uint64_t>(count, kSamplesPerRow) - 1; }
};

/// Follows one thing from each of a few loops. Which of those is the outer one only the whole run
/// can tell.
class BeatChooser {
 public:
  /// Takes something that has occurred since the last look. Returns whether it is followed, and
  /// then fills `beats` in.
  bool take(const Recurring& seen, Beats& beats) {
    Followed* slot = std::ranges::find(followed_, seen.id, &Followed::id);
    if (slot == std::end(followed_)) slot = admit(seen);
    if (slot == nullptr || seen.count <= slot->count) return false;
    beats = {.id = seen.id, .count = seen.count, .last = seen.end(0)};
    const uint64_t fresh = std::min(seen.count - slot->count, seen.known_intervals());
    for (uint64_t back = 0; back < fresh; ++back) {
      const Time length = seen.end(back) - seen.end(back + 1);
      // The program has overwritten the rest while they were read.
      if (length <= 0) break;
      beats.intervals.push_back({length});
    }
    slot->count = seen.count;
    slot->last = beats.last;
    slot->patience = kPatientIntervals * median_interval(seen);
    return true;
  }

 private:
  struct Followed {
    uint32_t id = 0;
    uint64_t count = 0;
    Time last = 0;
    Time patience = 0;
  };

  static constexpr uint64_t kFewestBeats = 6;
  static constexpr Time kPatientIntervals = 20;

  static Time median_interval(const Recurring& seen) {
    Time lengths[kSamplesPerRow] = {};
    const uint64_t count = seen.known_intervals();
    for (uint64_t back = 0; back < count; ++back)
      lengths[back] = seen.end(back) - seen.end(back + 1);
    std::nth_element(lengths, lengths + count / 2, lengths + count);
    return lengths[count / 2];
  }

  /// One long interval is allowed for: the first step, or a stall.
  static bool is_even(const Recurring& seen) {
    constexpr Time kSpread = 4;
    const Time median = median_interval(seen);
    uint32_t long_ones = 0;
    for (uint64_t back = 0; back < seen.known_intervals(); ++back) {
      const Time length = seen.end(back) - seen.end(back + 1);
      if (length * kSpread <= median) return false;
      long_ones += length > kSpread * median ? 1 : 0;
    }
    return long_ones <= 1;
  }

  /// It makes room by dropping one that has ceased, or else the innermost loop's.
  Followed* admit(const Recurring& seen) {
    if (seen.count < kFewestBeats) return nullptr;
    const auto has_ceased = [&](const Followed& each) {
      return each.id == 0 || seen.end(0) - each.last > each.patience;
    };
    const auto is_of_same_loop = [&](const Followed& each) {
      const uint64_t apart = std::max(each.count, seen.count) - std::min(each.count, seen.count);
      const Time lag = std::max<Time>(seen.end(0) - each.last, 0);
      const Time period = std::max<Time>(each.patience / kPatientIntervals, 1);
      return !has_ceased(each) && apart <= 1 + static_cast<uint64_t>(lag / period);
    };
    if (std::ranges::any_of(followed_, is_of_same_loop) || !is_even(seen)) return nullptr;
    Followed* slot = std::ranges::find(followed_, 0U, &Followed::id);
    if (slot == std::end(followed_)) slot = std::ranges::find_if(followed_, has_ceased);
    if (slot == std::end(followed_)) {
      slot = std::ranges::max_element(followed_, {}, &Followed::count);
      if (slot->count < seen.count) return nullptr;
    }
    *slot = {.id = seen.id};
    return slot;
  }

  Followed followed_[8] = {};
};

}  // namespace lagline::format

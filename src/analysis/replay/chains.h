// Follows waiting back to its origin. A rank that is late passes on its own waiting since it last
// met the waiter; the rest of its lateness began with its own computation.
#pragma once

#include <map>
#include <vector>

#include "analysis/base/key_table.h"
#include "analysis/job/merge.h"

namespace lagline::analysis {

/// Times are nanoseconds from the run's start. Ranks are indices within a step.
class Chains {
 public:
  /// A rank's time from the end of one call that completed a transfer to the end of the next.
  struct Stretch {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    /// The longest computation in it.
    int64_t gap_ns = 0;
    uint64_t gap_place = 0;
    /// What the call waited, where that mostly began, and how many ranks it has passed through.
    int64_t wait_ns = 0;
    uint32_t origin = 0;
    int length = 0;
  };

  struct Delay {
    uint32_t late_rank = 0;
    /// The key of the site that it reached late.
    uint64_t site = 0;
    /// When the two last met, and when it arrived.
    int64_t since_ns = 0;
    int64_t arrived_ns = 0;
  };

  explicit Chains(size_t ranks) : histories_(ranks) {}

  /// Returns the stretch's number.
  uint64_t add_stretch(uint32_t rank, const Stretch& stretch) {
    History& history = histories_[rank];
    history.stretches[history.count % kRemembered] = stretch;
    // The rank's next one comes after those of all others, which push it out of the cache.
    __builtin_prefetch(&history.stretches[(history.count + 1) % kRemembered].length);
    return history.count++;
  }
  void add_wait(uint32_t rank, uint64_t stretch, int64_t wait_ns, const Delay& delay);

  /// `ranks` gives the world rank of each index.
  std::vector<WaitChain> chains(const std::vector<int>& ranks, const Places& places,
                                const SiteIndex& sites) const;

 private:
  static constexpr size_t kRemembered = 64;
  static constexpr uint32_t kNoOrigin = UINT32_MAX;

  struct History {
    uint64_t count = 0;
    /// The place of the rank's last origin, and its index.
    uint64_t last_place = 0;
    uint32_t last_origin = kNoOrigin;
    /// Apart, so that the rest of all ranks' histories fits the nearest cache.
    std::vector<Stretch> stretches = std::vector<Stretch>(kRemembered);
  };

  struct Origin {
    uint32_t rank = 0;
    uint64_t place = 0;
    uint64_t site = 0;
    int64_t longest_ns = 0;
    double direct_ns = 0;
    double indirect_ns = 0;
    int length = 0;
    /// A bit for each rank, in words of 64, by the word's number. The last word used is kept apart.
    uint32_t word = 0;
    uint64_t bits = 0;
    std::map<uint32_t, uint64_t> victims = {};

    void add_victim(uint32_t victim) {
      if (victim / 64 != word) [[unlikely]]
        move_to_word(victim / 64);
      bits |= uint64_t{1} << victim % 64;
    }
    void move_to_word(uint32_t next);
  };

  uint32_t origin_at(uint32_t rank, uint64_t place);

  std::vector<History> histories_;
  std::vector<Origin> origins_;
  KeyTable<uint32_t> origin_indices_;
};

}  // namespace lagline::analysis

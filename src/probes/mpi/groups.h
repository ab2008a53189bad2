// Ordered sets of world ranks. A group is kept for good, since a request may outlive its
// communicator, and equal groups are one.
#pragma once

#include <atomic>
#include <span>

#include "format/records.h"

namespace lagline::mpi {

struct Group {
  /// A hash of the members, and so the same in every process. Never 0.
  uint32_t id;
  int32_t size;
  int32_t first;
  int32_t stride;
  /// Null if `first` and `stride` say it all. A process of another job is kNoPeer.
  const int32_t* members;
  /// Communicators that these members have made with no parent in common.
  std::atomic<uint32_t> communicators_made;
  uint64_t hash;
  Group* next_in_bucket;

  /// kNoPeer for what is no rank of the group, such as MPI_PROC_NULL.
  int32_t world_rank(int rank) const {
    if (static_cast<uint32_t>(rank) >= static_cast<uint32_t>(size)) [[unlikely]] {
      return format::kNoPeer;
    }
    if (members != nullptr) [[unlikely]] {
      return members[rank];
    }
    return first + rank * stride;
  }
};

/// Writes the group's GroupRange records if it is new. Null if there is no more room.
Group* intern_group(std::span<const int32_t> world_ranks);
/// The same for `size` consecutive ranks.
Group* intern_group(int32_t first, int32_t size);

/// Shortens a hash to a value that is not 0.
constexpr uint32_t short_hash(uint64_t hash) {
  const auto folded = static_cast<uint32_t>(hash ^ (hash >> 32));
  return folded != 0 ? folded : 1;
}

}  // namespace lagline::mpi

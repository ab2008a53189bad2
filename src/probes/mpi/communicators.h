// What the probe knows of each communicator and window, by handle.
//
// MPI is asked about a handle only after a call with it has succeeded: a bad handle must raise its
// error once, and in the program's own call.
#pragma once

#include "probes/mpi/groups.h"
#include "probes/mpi/library.h"

namespace lagline::mpi {

enum class Object : uint8_t { communicator, window };

struct Communicator {
  /// The handle in each Language, as a key. Fortran's is 0 until it is seen.
  std::atomic<Word> keys[2];
  /// Whom the ranks in its calls mean: for an inter-communicator, the remote group.
  const Group* peers;
  /// The id of the group of all its members.
  uint32_t group;
  /// The same in every process, and different for duplicates. 0 if we did not see it made: its
  /// transfers then cannot be matched.
  uint32_t context;
  /// In the local group.
  int32_t rank;
  int32_t local_size;
  bool inter;
  /// How many neighbours a neighbourhood collective sends to; -1 until needed.
  int32_t out_degree;
  std::atomic<uint32_t> collectives;
  Communicator* next_in_bucket;

  /// Whether a rank means a process, even one whose world rank is not known. MPICH 5 reports a
  /// failed call as a success once the program's error handler has run.
  bool may_reach(int peer) const { return peer >= 0 && (peer < peers->size || peers->size == 0); }
};

/// Stands in for a handle that is not known: it has no peers, no group and no context.
[[gnu::visibility("hidden")]] extern Communicator unknown_communicator;

inline constexpr int kRecentCommunicatorBits = 10;
[[gnu::visibility("hidden")]] extern std::atomic<Communicator*>
    recent_communicators[1 << kRecentCommunicatorBits];

constexpr Word object_key(Object object, Word key) {
  return object == Object::window ? key | Word{1} << 61 : key;
}

Communicator& look_up_communicator(Language language, Object object, Word key);

/// `key` is a C handle, or fortran_key() of a Fortran one.
template <Language kLanguage>
[[gnu::always_inline]] inline Communicator& find_communicator(Object object, Word key) {
  const Word tagged = object_key(object, key);
  Communicator* recent = recent_communicators[slot_of<kRecentCommunicatorBits>(tagged)].load(
      std::memory_order_acquire);
  if (recent != nullptr && recent->keys[static_cast<int>(kLanguage)].load(
                               std::memory_order_relaxed) == tagged) [[likely]] {
    return *recent;
  }
  return look_up_communicator(kLanguage, object, key);
}

// The rest take C handles.

void add_predefined_communicators(int world_rank, int world_size);

/// Asks MPI about a valid communicator. `context` may be 0.
Communicator& add_communicator(Word handle, uint32_t context);
/// The same for one whose members have no parent in common to derive a context from.
void add_communicator_of_group(Word handle);
/// Adds a duplicate of `parent` or a window on it, without asking MPI.
void add_copy(Object object, Word handle, const Communicator& parent, uint32_t context);
/// Must come before the handle is freed, since another thread may be given it at once.
void remove_communicator(Object object, Word handle);

/// Takes the next place in the order of a communicator's collectives, which all members share, and
/// makes a new context of it.
uint32_t derive_context(Communicator& parent);

/// Fills in `out_degree`.
void count_neighbours(Communicator& communicator, Word handle);

}  // namespace lagline::mpi

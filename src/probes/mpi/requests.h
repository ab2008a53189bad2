// What each open request stands for, by handle. The table is bounded and takes no lock.
//
// Under MPI_THREAD_MULTIPLE, MPI may give a handle to one thread while the thread that completed it
// has not yet removed its entry. So entries have serial numbers, and a call looks only for those
// that were there when it began.
#pragma once

#include <bit>

#include "format/timeline_records.h"
#include "probes/mpi/groups.h"
#include "probes/mpi/library.h"

namespace lagline::mpi {

struct Operation {
  /// `context` is 0 if it is no transfer that can be matched, and `posted` 0 if it was started
  /// while recording was paused.
  format::Envelope envelope;
  /// Set for a receive whose status will tell its source, tag and size.
  const Group* sources = nullptr;
};

struct alignas(64) Request {
  std::atomic<Word> key;
  Operation operation;
  uint32_t serial;
  /// A receive whose source or tag is left open gets its number only when it completes.
  bool numbered;
  bool persistent;
  bool active;
};
static_assert(sizeof(Request) == 64);

struct RequestTable {
  static constexpr int kBucketBits = 12;
  static constexpr size_t kBuckets = 1 << kBucketBits;
  static constexpr size_t kWays = 32;

  /// Way by way, so that the pages touched follow the number of open requests. Null if there was no
  /// memory.
  Request (*ways)[kBuckets];
  /// A bit for each way in use.
  alignas(64) std::atomic<uint32_t> used[kBuckets];
  alignas(64) std::atomic<uint32_t> serial;
};
[[gnu::visibility("hidden")]] extern RequestTable request_table;

void open_request_table();

/// A matched probe's message is kept like a request, under this key.
constexpr Word message_key(Word key) { return key | Word{1} << 61; }

/// To be read before the call that may complete a request.
inline uint32_t request_serial() { return request_table.serial.load(std::memory_order_relaxed); }

/// The newest entry for this key that is no newer than `serial`, or null.
inline Request* find_request(Word key, uint32_t serial) {
  const size_t bucket = slot_of<RequestTable::kBucketBits>(key);
  Request* newest = nullptr;
  for (uint32_t used = request_table.used[bucket].load(std::memory_order_relaxed); used != 0;
       used &= used - 1) {
    Request& request = request_table.ways[std::countr_zero(used)][bucket];
    if (request.key.load(std::memory_order_acquire) != key) continue;
    if (!library.threaded) return &request;
    if (static_cast<int32_t>(serial - request.serial) >= 0 &&
        (newest == nullptr || static_cast<int32_t>(request.serial - newest->serial) > 0)) {
      newest = &request;
    }
  }
  return newest;
}

/// Whether MPI gives this one handle to all requests that are complete at once.
template <Language kLanguage>
bool is_shared_request(Word key) {
  constexpr Word kMpichBuiltIn = 1;
  return library.abi.family == Family::mpich
             ? key >> 30 == kMpichBuiltIn
             : key == library.shared_request[static_cast<int>(kLanguage)];
}

/// A free or stale entry in this bucket, or null.
Request* claim_request(Word key, size_t bucket);

/// A new entry that is active, numbered and not persistent. Null if there is no room.
[[gnu::always_inline]] inline Request* add_request(Word key, const Operation& operation) {
  const size_t bucket = slot_of<RequestTable::kBucketBits>(key);
  std::atomic<uint32_t>& used = request_table.used[bucket];
  Request* request = nullptr;
  if (!library.threaded && used.load(std::memory_order_relaxed) == 0 &&
      request_table.ways != nullptr) [[likely]] {
    used.store(1, std::memory_order_relaxed);
    request = &request_table.ways[0][bucket];
  } else if (request = claim_request(key, bucket); request == nullptr) {
    return nullptr;
  }
  // Field by field: a copy in larger pieces would stall on the stores that made `operation`.
  const format::Envelope& from = operation.envelope;
  request->operation.envelope = {from.kind, from.peer,     from.group, from.context,
                                 from.tag,  from.sequence, from.bytes, from.posted};
  request->operation.sources = operation.sources;
  request->numbered = true;
  request->persistent = false;
  request->active = true;
  request->key.store(key, std::memory_order_release);
  return request;
}

Request* copy_request(const Request& request, Word key);

inline void remove_request(Request& request) {
  const size_t place =
      (reinterpret_cast<uintptr_t>(&request) - reinterpret_cast<uintptr_t>(request_table.ways)) /
      sizeof(Request);
  std::atomic<uint32_t>& used = request_table.used[place % RequestTable::kBuckets];
  const uint32_t others = ~(1U << (place / RequestTable::kBuckets));
  request.key.store(0, std::memory_order_relaxed);
  if (library.threaded) {
    used.fetch_and(others, std::memory_order_release);
  } else {
    used.store(used.load(std::memory_order_relaxed) & others, std::memory_order_relaxed);
  }
}

}  // namespace lagline::mpi

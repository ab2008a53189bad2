#include "probes/mpi/requests.h"

#include "probes/mpi/source.h"

namespace lagline::mpi {

RequestTable request_table;

namespace {

/// The entry that a new request with this key may overwrite. With one thread, an entry that is
/// still there was completed where we did not see it. With several, it may only be waiting for its
/// thread to run again, unless many have piled up.
Request* stale_request(Word key, size_t bucket) {
  constexpr int kMostPerKey = 12;
  const uint32_t in_use = request_table.used[bucket].load(std::memory_order_relaxed);
  if (!library.threaded) return in_use != 0 ? find_request(key, 0) : nullptr;
  if (std::popcount(in_use) < kMostPerKey) return nullptr;
  Request* oldest = nullptr;
  int found = 0;
  for (uint32_t used = in_use; used != 0; used &= used - 1) {
    Request& request = request_table.ways[std::countr_zero(used)][bucket];
    if (request.key.load(std::memory_order_acquire) != key) continue;
    ++found;
    if (oldest == nullptr || static_cast<int32_t>(request.serial - oldest->serial) < 0) {
      oldest = &request;
    }
  }
  return found >= kMostPerKey && oldest->key.compare_exchange_strong(key, 0) ? oldest : nullptr;
}

Request* claim_request(size_t bucket) {
  std::atomic<uint32_t>& used = request_table.used[bucket];
  uint32_t before = used.load(std::memory_order_relaxed);
  while (before != UINT32_MAX) {
    const uint32_t after = before | (before + 1);
    if (!library.threaded) {
      used.store(after, std::memory_order_relaxed);
    } else if (!used.compare_exchange_weak(before, after, std::memory_order_acquire)) {
      continue;
    }
    return &request_table.ways[std::countr_one(before)][bucket];
  }
  return nullptr;
}

}  // namespace

Request* add_request(Word key, const Operation& operation) {
  const size_t bucket = slot_of<RequestTable::kBucketBits>(key);
  Request* request = stale_request(key, bucket);
  if (request == nullptr) request = claim_request(bucket);
  if (request == nullptr) [[unlikely]] {
    report_gap(Gap::too_many_requests);
    return nullptr;
  }
  request->operation = operation;
  request->serial = library.threaded ? ++request_table.serial : 0;
  request->numbered = true;
  request->persistent = false;
  request->active = true;
  request->key.store(key, std::memory_order_release);
  return request;
}

Request* copy_request(const Request& request, Word key) {
  Request* copy = add_request(key, request.operation);
  if (copy != nullptr) {
    copy->numbered = request.numbered;
    copy->persistent = request.persistent;
    copy->active = request.active;
  }
  return copy;
}

void remove_request(Request& request) {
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

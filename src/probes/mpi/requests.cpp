#include "probes/mpi/requests.h"

#include "probes/mpi/source.h"

namespace lagline::mpi {

constinit RequestTable request_table = {};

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

Request* free_request_in(size_t bucket) {
  std::atomic<uint32_t>& used = request_table.used[bucket];
  uint32_t before = used.load(std::memory_order_relaxed);
  while (before != UINT32_MAX && request_table.ways != nullptr) {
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

void open_request_table() {
  request_table.ways = static_cast<decltype(request_table.ways)>(
      recorder::reserve(RequestTable::kWays * sizeof *request_table.ways));
}

Request* claim_request(Word key, size_t bucket) {
  Request* request = stale_request(key, bucket);
  if (request == nullptr) request = free_request_in(bucket);
  if (request == nullptr) [[unlikely]] {
    report_gap(Gap::too_many_requests);
    return nullptr;
  }
  if (library.threaded) request->serial = ++request_table.serial;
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

}  // namespace lagline::mpi

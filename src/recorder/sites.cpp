// From a caller to its site: first among the thread's known paths, else by unwinding.
#include <algorithm>
#include <cstring>

#include "format/hash.h"
#include "recorder/keep_errno.h"
#include "recorder/observer.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

uint64_t hash_of(const Tables::Site& site) {
  uint64_t hash = format::mix(0, site.name);
  for (const format::Frame& frame : site.path) {
    hash = format::mix(hash, frame.offset << 10 ^ frame.module);
  }
  return hash;
}

bool same_site(const Tables::Site& a, const Tables::Site& b) {
  return a.name == b.name && std::equal(a.path.begin(), a.path.end(), b.path.begin(), b.path.end(),
                                        [](const format::Frame& x, const format::Frame& y) {
                                          return x.module == y.module && x.offset == y.offset;
                                        });
}

void forget_paths(Thread* thread) {
  PathCache& cache = thread->details->paths;
  std::memset(cache.buckets, 0, sizeof cache.buckets);
  cache.used = 0;
  cache.none.successor = &cache.none;
  thread->path = &cache.none;
}

[[gnu::no_sanitize_address]] KnownPath* learn_path(Thread* thread, const Name& name, Caller caller,
                                                   size_t bucket) {
  const KeepErrno keep;
  Recording& recording = *thread->details->recording;
  PathCache& cache = thread->details->paths;
  const Time begin = ticks();
  const Unwound unwound = cache.unwinder.unwind(recording, caller);
  if (cache.used == PathCache::kPaths) forget_paths(thread);

  KnownPath* path = &cache.paths[cache.used++];
  *path = {.caller = caller,
           .name = &name,
           .successor = path,
           .site = site_id(recording, {name_id(name), unwound.path}),
           .next_in_bucket = cache.buckets[bucket]};
  for (size_t i = 0; i < KnownPath::kSlots; ++i) {
    path->slots[i].address = i < unwound.slots.size() ? unwound.slots[i] : &path->slots[i].value;
    path->slots[i].value = *path->slots[i].address;
  }
  cache.buckets[bucket] = path;
  // A longer time means that the thread lost its core meanwhile.
  constexpr int64_t kLongestNs = 200'000;
  thread->details->asides.add(std::min(ticks() - begin, ticks_for_ns(kLongestNs)));
  return path;
}

}  // namespace

uint32_t site_id(Recording& recording, const Tables::Site& site) {
  Tables& tables = recording.tables;
  const uint64_t hash = hash_of(site);
  const auto matches = [&](uint32_t id) { return same_site(tables.sites[id], site); };
  uint32_t id = tables.site_index.find(hash, matches);
  if (id != 0) return id;

  // Every name keeps the room for a site with no path.
  const uint32_t limit = format::kMaxSites - 1 - (site.path.empty() ? 0 : kMaxNames);
  if (const Guard guard{tables.lock}) {
    id = tables.site_index.find(hash, matches);
    if (id == 0 && tables.site_count < limit) {
      id = ++tables.site_count;
      tables.sites[id] = site;
      emit(Stream::catalog, format::Site{id, site.name, site.path});
      tables.site_index.insert(hash, id);
    }
  }
  if (id != 0 || site.path.empty()) return id;
  note("the program has more call paths than are kept apart; the rest are counted without a path");
  return site_id(recording, {site.name, {}});
}

uint32_t pathless_site(Recording& recording, const Name& name) {
  return site_id(recording, {name_id(name), {}});
}

void reset_paths(Thread* thread) {
  PathCache& cache = thread->details->paths;
  cache.code_generation = thread->details->recording->code_generation;
  if (cache.used > 0) cache.unwinder.forget();
  forget_paths(thread);
}

size_t unwind(std::span<Caller> frames) {
  const KeepErrno keep;
  const Thread* thread = registered_thread();
  if (thread == nullptr) return 0;
  return thread->details->paths.unwinder.list_callers(*thread->details->recording, frames);
}

KnownPath* slow::find_path(Thread* thread, const Name& name, Caller caller) {
  const uint64_t key = caller.pc ^ (caller.sp << 20) ^ (reinterpret_cast<uintptr_t>(&name) << 7);
  const size_t bucket = format::mix(0, key) >> (64 - PathCache::kBucketBits);
  KnownPath* path = thread->details->paths.buckets[bucket];
  while (path != nullptr && !path->matches(name, caller)) path = path->next_in_bucket;
  if (path == nullptr) path = learn_path(thread, name, caller, bucket);
  thread->path->successor = path;
  if ((thread->extras & kObserved) != 0) observe_begin(thread, name);
  return path;
}

}  // namespace lagline::recorder

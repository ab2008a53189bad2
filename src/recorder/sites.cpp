// From a caller to its site: first among the thread's known paths, else by unwinding.
#include <algorithm>
#include <cstring>
#include <utility>

#include "format/hash.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/listener.h"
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
  if (cache.used > 0) std::memset(cache.buckets, 0, sizeof cache.buckets);
  cache.used = 0;
  for (KnownPath& path : cache.short_paths) path.name = nullptr;
  cache.none.successor = &cache.none;
  thread->path = &cache.none;
}

/// A program may have more paths than can be kept, and each search would end in unwinding. So
/// finding paths may take a thread 20 ms, and then a fiftieth of its time.
constexpr int64_t kPathCreditNs = 1'000'000'000;
constexpr int kTimePerPathTime = 50;

bool can_afford_paths(const Thread* thread, int64_t credit_ns) {
  return thread->details->paths.paid_until - thread->begin < ticks_for_ns(credit_ns);
}

void pay_for_path(Thread* thread) {
  // A longer time means that the thread lost its core meanwhile.
  constexpr int64_t kLongestNs = 200'000;
  const Time time = std::min(ticks() - thread->begin, ticks_for_ns(kLongestNs));
  Time& paid_until = thread->details->paths.paid_until;
  paid_until = std::max(paid_until, thread->begin) + kTimePerPathTime * time;
  thread->live->asides.add(time);
}

[[gnu::no_sanitize_address]] void fill_path(KnownPath& path, Thread* thread, const Name& name,
                                            Caller caller, const Unwound& unwound) {
  path.caller = caller;
  path.name = &name;
  path.successor = &path;
  path.site = site_id(*thread->details->recording, {name_id(name), unwound.path});
  path.tight_polls = path.tight_polls_needed = 0;
  for (size_t i = 0; i < KnownPath::kSlots; ++i) {
    path.slots[i].address = i < unwound.slots.size() ? unwound.slots[i] : &path.slots[i].value;
    path.slots[i].value = *path.slots[i].address;
  }
}

[[gnu::noinline]] KnownPath* learn_path(Thread* thread, const Name& name, Caller caller,
                                        size_t bucket) {
  const KeepErrno keep;
  PathCache& cache = thread->details->paths;
  const Unwound unwound = cache.unwinder.unwind(*thread->details->recording, caller);
  if (cache.used == PathCache::kPaths) forget_paths(thread);
  KnownPath* path = &cache.paths[cache.used++];
  fill_path(*path, thread, name, caller, unwound);
  path->next_in_bucket = cache.buckets[bucket];
  return cache.buckets[bucket] = path;
}

/// One that has only the caller's own frame, and so matches from anywhere.
[[gnu::noinline]] KnownPath* short_path(Thread* thread, const Name& name, Caller caller,
                                        size_t bucket) {
  PathCache& cache = thread->details->paths;
  KnownPath& path = cache.short_paths[bucket % std::size(cache.short_paths)];
  if (path.name != nullptr && path.matches(name, caller)) return &path;
  const KeepErrno keep;
  if (!std::exchange(cache.has_short_paths, true)) {
    note(
        "the program had more call paths than could be followed cheaply; some keep only one frame");
  }
  Unwound unwound;
  unwound.path.push_back(cache.unwinder.frame_of(*thread->details->recording, caller));
  fill_path(path, thread, name, caller, unwound);
  return &path;
}

}  // namespace

void reconsider_short_paths(Thread* thread) {
  PathCache& cache = thread->details->paths;
  if (!cache.has_short_paths || !can_afford_paths(thread, kPathCreditNs / 2)) return;
  cache.has_short_paths = false;
  for (KnownPath& path : cache.short_paths) path.name = nullptr;
}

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
  cache.code_generation = thread->details->recording->live->code_generation;
  if (cache.used > 0) cache.unwinder.forget();
  forget_counted_sites(thread);
  forget_paths(thread);
}

size_t unwind(std::span<Caller> frames) {
  const KeepErrno keep;
  const Thread* thread = registered_thread();
  if (thread == nullptr || is_hands_off()) return 0;
  return thread->details->paths.unwinder.list_callers(*thread->details->recording, frames);
}

KnownPath* slow::find_path(Thread* thread, const Name& name, Caller caller) {
  const uint64_t key = caller.pc ^ (caller.sp << 20) ^ (reinterpret_cast<uintptr_t>(&name) << 7);
  const size_t bucket = format::mix(0, key) >> (64 - PathCache::kBucketBits);
  // Paths that differ only in their outer frames share a bucket, and a long search costs too.
  constexpr int kCheapSearch = 64;
  const bool is_frugal = thread->details->paths.has_short_paths;
  KnownPath* path = thread->details->paths.buckets[bucket];
  int looked = 0;
  while (path != nullptr && !path->matches(name, caller)) {
    path = ++looked == kCheapSearch && is_frugal ? nullptr : path->next_in_bucket;
  }
  if (path == nullptr && (is_frugal || !can_afford_paths(thread, kPathCreditNs))) {
    path = short_path(thread, name, caller, bucket);
  } else if (path == nullptr) {
    path = learn_path(thread, name, caller, bucket);
    pay_for_path(thread);
  }
  thread->path->successor = path;
  if ((thread->extras & kListenedTo) != 0) tell_of_begin(thread, name);
  return path;
}

}  // namespace lagline::recorder

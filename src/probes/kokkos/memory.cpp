#include "probes/kokkos/memory.h"

#include <cstring>
#include <utility>

#include "format/hash.h"
#include "format/memory_records.h"
#include "format/timeline_records.h"
#include "probes/kokkos/allocation_table.h"
#include "recorder/clock.h"
#include "recorder/id_index.h"
#include "recorder/keep_errno.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {
namespace {

using format::kMaxMemorySpaces;
using format::kMaxViews;
using format::MemoryLevel;
using format::Stream;

constexpr size_t kLongestViewLabel = 200;

struct SpaceAccount {
  format::MemorySpace record;
  SpaceHandle handle;
  bool changed;
  /// The levels since the last flush. The last one takes changes until `level_closes`.
  format::List<MemoryLevel, 16> levels;
  format::Time level_closes;
  uint64_t written_peak_bytes;
};

struct ViewAccount {
  format::MemoryView record;
  bool changed;
  char label[kLongestViewLabel];
};

/// Starts as zeroes. Ids count from 1.
struct Books {
  uint32_t space_count;
  uint32_t view_count;
  AllocationTable allocations;
  SpaceAccount spaces[kMaxMemorySpaces + 1];
  recorder::IdIndex<13> view_index;
  ViewAccount views[kMaxViews + 1];
};

constinit recorder::Lock books_lock;
constinit Books* books = nullptr;

/// Null if there is no room.
SpaceAccount* account_of_space(std::string_view name) {
  for (SpaceAccount& space : std::span(books->spaces + 1, books->space_count)) {
    if (space.record.name == name) return &space;
  }
  if (books->space_count == kMaxMemorySpaces) return nullptr;
  SpaceAccount& space = books->spaces[++books->space_count];
  std::memcpy(space.handle.name, name.data(), name.size());
  space.record = {.id = books->space_count, .name = {space.handle.name, name.size()}};
  return &space;
}

uint32_t id_of_view(uint32_t space, std::string_view label) {
  constexpr std::string_view kOther = "(other)";
  const uint64_t hash = format::hash_text(label, space);
  const uint32_t known = books->view_index.find(hash, [&](uint32_t id) {
    return books->views[id].record.space == space && books->views[id].record.label == label;
  });
  if (known != 0) return known;
  // Every space keeps the room for its other labels.
  if (books->view_count >= kMaxViews - kMaxMemorySpaces && label != kOther) {
    return id_of_view(space, kOther);
  }
  const uint32_t id = ++books->view_count;
  ViewAccount& view = books->views[id];
  std::memcpy(view.label, label.data(), label.size());
  view.record = {.id = id, .space = space, .label = {view.label, label.size()}};
  books->view_index.insert(hash, id);
  return id;
}

void add_level(SpaceAccount& space, format::Time now) {
  if (space.levels.empty() || (now >= space.level_closes && !space.levels.full())) {
    space.levels.push_back({.space = space.record.id});
    space.level_closes = now + recorder::ticks_for_ns(format::kSliceNs);
  }
  MemoryLevel& level = space.levels.items[space.levels.count - 1];
  level.time = now;
  level.bytes = space.record.live_bytes;
  if (level.bytes > level.high_bytes || level.high_time == 0) {
    level.high_bytes = level.bytes;
    level.high_time = now;
  }
}

/// `sign` is 1 for an allocation and -1 for its free.
void book(const Allocation& allocation, int64_t sign) {
  SpaceAccount& space = books->spaces[allocation.space];
  ViewAccount& view = books->views[allocation.view];
  view.record.earlier = view.record.at_peak(space.record);
  view.record.peak = space.record.peaks;
  view.record.live.count += sign;
  view.record.live.bytes += sign * allocation.bytes;
  view.changed = space.changed = true;

  const format::Time now = recorder::ticks();
  space.record.live_bytes += sign * allocation.bytes;
  if (space.record.live_bytes > space.record.peak_bytes) {
    space.record.peak_bytes = space.record.live_bytes;
    space.record.peak_time = now;
    ++space.record.peaks;
  }
  add_level(space, now);
}

/// A copy of the account with this id, if it has changed since the last look.
template <class Account, size_t kCount>
std::optional<Account> take_change(Account (&accounts)[kCount], uint32_t id) {
  const recorder::Guard guard{books_lock};
  if (!guard || !std::exchange(accounts[id].changed, false)) return std::nullopt;
  const Account copy = accounts[id];
  if constexpr (std::is_same_v<Account, SpaceAccount>) accounts[id].levels.count = 0;
  return copy;
}

void flush_books() {
  uint32_t space_count = 0;
  uint32_t view_count = 0;
  if (const recorder::Guard guard{books_lock}; guard && books != nullptr) {
    space_count = books->space_count;
    view_count = books->view_count;
  }
  for (uint32_t id = 1; id <= space_count; ++id) {
    const auto space = take_change(books->spaces, id);
    if (!space) continue;
    recorder::emit(Stream::catalog, space->record);
    for (const MemoryLevel& level : space->levels) recorder::emit(Stream::timeline, level);
  }
  for (uint32_t id = 1; id <= view_count; ++id) {
    if (const auto view = take_change(books->views, id)) {
      recorder::emit(Stream::catalog, view->record);
    }
  }
}

/// Runs `change` on the space's account, and leaves the note that it returns, if any.
void change_books(const SpaceHandle& handle, auto change) {
  const recorder::KeepErrno keep;
  if (!recorder::start()) return;
  bool is_first = false;
  bool has_grown = false;
  std::string_view oddity;
  if (const recorder::Guard guard{books_lock}) {
    is_first = books == nullptr;
    if (is_first) books = static_cast<Books*>(recorder::reserve(sizeof(Books)));
    SpaceAccount* space = books != nullptr ? account_of_space(space_name(handle)) : nullptr;
    oddity = space != nullptr ? change(*space) : "a Kokkos memory space found no room in the table";
    // A program that runs out of memory is killed soon after such a step, with no further call.
    has_grown = space != nullptr && space->record.peak_bytes > space->written_peak_bytes / 8 * 9;
    if (has_grown) space->written_peak_bytes = space->record.peak_bytes + 8;
  }
  if (is_first) recorder::at_intervals(flush_books);
  if (has_grown) flush_books();
  if (!oddity.empty()) recorder::note(oddity);
}

}  // namespace

std::string_view space_name(const SpaceHandle& space) {
  return {space.name, strnlen(space.name, sizeof space.name - 1)};
}

void record_allocation(const SpaceHandle& handle, const char* label, const void* address,
                       uint64_t bytes) {
  if (address == nullptr) return;
  if (label == nullptr || *label == '\0') label = "(unnamed)";
  change_books(handle, [&](SpaceAccount& space) -> std::string_view {
    const Allocation allocation{
        reinterpret_cast<uintptr_t>(address), bytes, space.record.id,
        id_of_view(space.record.id, {label, strnlen(label, kLongestViewLabel)})};
    // An address that is given out again was freed, although nobody said so.
    if (const auto stale = books->allocations.take(allocation.space, allocation.address)) {
      book(*stale, -1);
    }
    ++space.record.allocations;
    space.changed = true;
    if (books->allocations.add(allocation)) {
      book(allocation, 1);
    } else {
      ++space.record.untracked;
    }
    return {};
  });
}

void record_free(const SpaceHandle& handle, const void* address, uint64_t bytes) {
  if (address == nullptr) return;
  change_books(handle, [&](SpaceAccount& space) -> std::string_view {
    const auto allocation =
        books->allocations.take(space.record.id, reinterpret_cast<uintptr_t>(address));
    if (!allocation) {
      if (space.record.untracked > 0) return {};
      return "Kokkos freed memory whose allocation it had not announced; such frees are left out";
    }
    book(*allocation, -1);
    if (bytes != 0 || allocation->bytes == 0) return {};
    return "Kokkos announced a free of zero bytes; the size of its allocation was used instead";
  });
}

void forget_allocations() {
  books_lock.reset();
  books = nullptr;
}

}  // namespace lagline::kokkos

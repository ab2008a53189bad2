// The table of files, and their sums.
#pragma once

#include "probes/posix/state.h"

namespace lagline::posix {

/// Longer paths are cut. Buffers of this size lie on the program's stack.
inline constexpr size_t kMostPathBytes = 1024;

/// Defines the files that every process has.
void start_files(State& known);

/// The id of the file at this full path, or of a group of files once the table is full.
/// Overwrites the path.
Entry file_at(std::span<char> path, uint64_t size_bytes);

inline FileSums& sums_of(Entry entry) { return state()->files[entry & ~kOpenedByMpi]; }

inline void add_to_file(Entry entry, IoKind kind, uint64_t bytes, Time time) {
  auto& amount = sums_of(entry).amounts[static_cast<size_t>(kind)];
  if (bytes != 0) amount.bytes.fetch_add(bytes, std::memory_order_relaxed);
  amount.time.fetch_add(time, std::memory_order_relaxed);
  amount.count.fetch_add(1, std::memory_order_release);
}

/// Writes the sums that have changed: all at the end, and before that a bounded number.
void write_totals();

/// recorder::emit() with a buffer that fits our records and a small stack.
template <class Record>
[[gnu::noinline]] void emit_short(format::Stream stream, const Record& record) {
  uint8_t buffer[kMostPathBytes + 64];
  format::Encoder encoder(buffer, sizeof buffer);
  if (encoder.add(record)) recorder::emit_encoded(stream, {encoder.data(), encoder.size()});
}

}  // namespace lagline::posix

#include "probes/posix/files.h"

#include <algorithm>

#include "format/hash.h"
#include "recorder/recording.h"

namespace lagline::posix {
namespace {

using format::FileScope;
using format::Stream;

// An entry of each kind may be added while there are fewer than this.
constexpr uint32_t kRoomForFiles = 4096;
constexpr uint32_t kRoomForPatterns = 5120;
constexpr uint32_t kRoomForFolders = format::kMaxFiles;
/// Each family multiplies the cells of the calls on it.
constexpr uint32_t kRoomForFamilies = 128;

/// Takes the next number, or returns 0 if that is not below `room`.
uint32_t claim(std::atomic<uint32_t>& count, uint32_t room) {
  uint32_t taken = count;
  while (taken < room && !count.compare_exchange_weak(taken, taken + 1)) {
  }
  return taken < room ? taken : 0;
}

/// The value under `hash`, or else what `make` returns, which is kept unless it is 0.
template <int kBits>
uint16_t find_or_make(HashSlots<kBits>& table, uint64_t hash, auto make) {
  uint16_t made = 0;
  for (size_t index = table.home(hash);; index = (index + 1) % table.kSize) {
    uint64_t slot = table.slots[index];
    if (slot == 0) {
      if (made == 0) made = make();
      if (made == 0) return 0;
      if (table.slots[index].compare_exchange_strong(slot, table.pack(hash, made))) return made;
    }
    if (table.holds(slot, hash)) return slot & table.kValueMask;
  }
}

uint64_t hash_without_digits(std::string_view path) {
  uint64_t hash = 0;
  for (const char letter : path) {
    if (letter < '0' || letter > '9') hash = format::mix(hash, letter);
  }
  return hash;
}

/// Numbered checkpoints are one family, so that they can be compared. A small file that was there
/// before founds none: a program may read thousands of them before its work begins.
uint32_t family_of(State& known, std::string_view path, uint64_t size_bytes) {
  constexpr uint64_t kLargeBytes = 1 << 20;
  const bool may_found = size_bytes == 0 || size_bytes >= kLargeBytes;
  return find_or_make(known.families, hash_without_digits(path),
                      [&] { return may_found ? claim(known.family_count, kRoomForFamilies) : 0; });
}

void define_file(State& known, const format::File& file, uint32_t family) {
  known.files[file.id].family = family;
  known.files[file.id].scope = file.scope;
  emit_short(Stream::catalog, file);
}

Entry find_file(State& known, format::File file, uint32_t family, uint32_t room) {
  return find_or_make(known.file_index, format::hash_text(file.path), [&] {
    file.id = claim(known.file_count, room);
    if (file.id != 0) define_file(known, file, family);
    return file.id;
  });
}

std::string_view with_digits_masked(std::span<char> path) {
  size_t length = 0;
  bool in_number = false;
  for (const char letter : path) {
    const bool digit = letter >= '0' && letter <= '9';
    if (!digit || !in_number) path[length++] = digit ? '#' : letter;
    in_number = digit;
  }
  return {path.data(), length};
}

/// Returns false if it has not changed.
bool write_file_total(State& known, uint32_t id) {
  format::FileTotal total{id, known.files[id].mpi_io};
  uint64_t calls = 0;
  for (size_t kind = 0; kind < format::kIoKinds; ++kind) {
    const LiveAmount& own = known.files[id].own[kind];
    const LiveAmount& shared = known.files[id].shared[kind];
    total.amounts.push_back(
        {own.count + shared.count, own.time + shared.time, own.bytes + shared.bytes});
    calls += total.amounts[kind].count;
  }
  if (calls == known.written_file_calls[id]) return false;
  known.written_file_calls[id] = calls;
  emit_short(Stream::catalog, total);
  return true;
}

void write_stdio_totals(State& known, uint32_t threads) {
  for (uint32_t index = 0; index < std::size(known.written_stdio); ++index) {
    const auto id = static_cast<Id>(kFirstStdio + index);
    format::StdioTotal total{.id = index + 1,
                             .name = function_of(id).name.text,
                             .kind = function_of(id).kind,
                             .rest = id == Id::of__IO_file_read || id == Id::of__IO_file_write};
    for (uint32_t thread = 0; thread <= threads; ++thread) {
      const StdioSums& sums = known.stdio[thread < threads ? thread : format::kMaxThreads][index];
      total.count += sums.count;
      total.bytes += sums.bytes;
    }
    if (total.count + total.bytes == known.written_stdio[index]) continue;
    known.written_stdio[index] = total.count + total.bytes;
    emit_short(Stream::catalog, total);
  }
}

}  // namespace

void start_files(State& known) {
  known.file_count = kOtherFiles + 1;
  known.family_count = 1;
  known.files[kByName].scope = FileScope::by_name;
  known.files[kOtherFiles].scope = FileScope::rest;
  recorder::emit(Stream::catalog, format::File{kByName, FileScope::by_name});
  recorder::emit(Stream::catalog, format::File{kOtherFiles, FileScope::rest});
}

Entry file_at(std::span<char> path, uint64_t size_bytes) {
  State& known = *state();
  const std::string_view full(path.data(), path.size());
  const uint32_t family = family_of(known, full, size_bytes);
  if (const Entry id = find_file(known, {.path = full}, family, kRoomForFiles)) return id;

  const std::string_view pattern = with_digits_masked(path);
  const FileScope scope =
      pattern.find('#') < pattern.size() ? FileScope::pattern : FileScope::single;
  if (const Entry id = find_file(known, {0, scope, pattern}, family, kRoomForPatterns)) return id;

  const size_t name = pattern.rfind('/') + 1;
  if (name == pattern.size()) return kOtherFiles;
  path[name] = '*';
  const Entry id =
      find_file(known, {0, FileScope::pattern, {path.data(), name + 1}}, 0, kRoomForFolders);
  return id != 0 ? id : kOtherFiles;
}

void add_to_file(Entry entry, IoKind kind, uint64_t bytes, Time time) {
  LiveAmount& amount = sums_of(entry).shared[static_cast<size_t>(kind)];
  if (bytes != 0) amount.bytes += bytes;
  amount.time += time;
  ++amount.count;
}

void write_totals() {
  constexpr uint32_t kMostFilesASecond = 64;
  State& known = *state();
  const recorder::Recording* recording = recorder::active_recording();
  if (recording == nullptr) return;
  const uint32_t count = known.file_count;
  uint32_t allowance = recording->finishing ? count : kMostFilesASecond;
  for (uint32_t looked = 0; looked < count && allowance > 0; ++looked) {
    known.next_to_write = (known.next_to_write + 1) % count;
    if (write_file_total(known, known.next_to_write)) --allowance;
  }
  write_stdio_totals(known, recording->live->thread_count.acquire());
}

}  // namespace lagline::posix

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

uint32_t claim_file(State& known, uint32_t room) {
  const recorder::Recording* recording = recorder::active_recording();
  format::Live& live = *known.live;
  for (uint32_t taken = live.file_count; recording != nullptr && taken < room;) {
    if (!live.back(*recording->board, live.files, live.file_bytes, (taken + 1) * sizeof(FileSums)))
      break;
    if (live.file_count.compare_exchange_weak(taken, taken + 1)) return taken;
  }
  return 0;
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
  recorder::emit(Stream::catalog, file);
}

Entry find_file(State& known, format::File file, uint32_t family, uint32_t room) {
  return find_or_make(known.file_index, format::hash_text(file.path), [&] {
    file.id = claim_file(known, room);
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

}  // namespace

void start_files(State& known) {
  known.live = recorder::active_recording()->live;
  known.files = known.live->files;
  known.live->file_count = kOtherFiles + 1;
  for (size_t index = 0; index < kFunctions - kFirstStdio; ++index) {
    const auto id = static_cast<Id>(kFirstStdio + index);
    format::LiveStdioName& name = known.live->stdio_names[index];
    name.kind = function_of(id).kind;
    name.rest = id == Id::of__IO_file_read || id == Id::of__IO_file_write;
    format::copy_text(function_of(id).name.text, name.text);
  }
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

}  // namespace lagline::posix

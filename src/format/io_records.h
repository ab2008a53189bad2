// The records of file I/O. Its calls are steps like any other, whose `Cell::object` stands for the
// files whose paths differ only in their digits, or is 0. These records add the files themselves.
#pragma once

#include "format/records.h"

namespace lagline::format {

/// File ids lie below this.
inline constexpr uint32_t kMaxFiles = 5632;

enum class FileScope : uint8_t {
  single,
  pattern,  ///< Files that found no room of their own. In `path`, # is digits and * any name.
  rest,     ///< Files that found no room for a pattern either.
  by_name,  ///< Calls that open nothing, such as stat, rename and an open that fails.
};

struct File {
  static constexpr auto kType = RecordType{70};
  uint32_t id = 0;
  FileScope scope = FileScope::single;
  std::string_view path;

  void fields(auto&& visit) { visit(id, scope, path); }
};

enum class IoKind : uint8_t { read, write, sync, open, metadata };
inline constexpr size_t kIoKinds = 5;

/// System calls of one kind.
struct IoAmount {
  uint64_t count = 0;
  Time time = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) { visit(count, Duration{time}, bytes); }
};

/// A file's sums since the start. A later one replaces an earlier.
struct FileTotal {
  static constexpr auto kType = RecordType{71};
  uint32_t file = 0;
  /// MPI opened it for the program.
  bool mpi_io = false;
  /// By IoKind.
  List<IoAmount, kIoKinds> amounts;

  void fields(auto&& visit) { visit(file, mpi_io, amounts); }
};

/// The calls of one stdio function, and the bytes that the program passed. Most of them only touch
/// a buffer: the steps of this name are the system calls that they made. A later record with the
/// same id replaces an earlier.
struct StdioTotal {
  static constexpr auto kType = RecordType{72};
  uint32_t id = 0;
  std::string_view name;
  IoKind kind = IoKind::read;
  /// It stands for all functions that are not counted. `count` is then their system calls, and
  /// `bytes` what the system calls of all of stdio moved.
  bool rest = false;
  uint64_t count = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) { visit(id, name, kind, rest, count, bytes); }
};

/// In the timeline: the file that a thread was using when it had spent another `weight` in I/O.
struct FileSample {
  static constexpr auto kType = RecordType{73};
  uint32_t file = 0;
  Time end = 0;
  Time weight = 0;
  /// Only if `file` stands for several.
  std::string_view path;

  void fields(auto&& visit) { visit(file, Instant{end}, Duration{weight}, path); }
};

}  // namespace lagline::format

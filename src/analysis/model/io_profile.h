// File I/O by file: plain values.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "format/io_records.h"

namespace lagline::analysis {

using format::FileScope;
using format::IoKind;

/// System calls of one kind.
struct IoSum {
  uint64_t count = 0;
  uint64_t bytes = 0;
  double time_s = 0;
};

struct IoSums {
  std::array<IoSum, format::kIoKinds> kinds = {};
  bool mpi_io = false;

  const IoSum& of(IoKind kind) const { return kinds[static_cast<size_t>(kind)]; }
  uint64_t calls() const;
  uint64_t bytes() const { return of(IoKind::read).bytes + of(IoKind::write).bytes; }
  double time_s() const;
  void add(const IoSums& other);
};

/// A file, or several under one name, summed over ranks.
struct FileUse {
  std::string path;
  FileScope scope = FileScope::single;
  IoSums sums;
  int ranks = 0;
  /// The rank that spent most time on it.
  int slowest_rank = 0;
  double slowest_s = 0;

  /// All ranks' bytes over the slowest rank's time, with its opens, syncs and closes. Absent if no
  /// bytes moved, or none were timed.
  std::optional<double> bytes_per_s() const;
};

/// The files whose paths differ only in their digits.
struct FileFamily {
  FileUse use;
  /// 0 if it is not known.
  size_t files = 0;
};

struct IoProfile {
  /// Most time first, once concluded.
  std::vector<FileUse> files;
  std::vector<FileFamily> families;

  // Only until then.
  std::map<std::string, FileUse> by_path;
  std::map<std::string, FileUse> by_pattern;
  /// Sampled seconds by path, for the incident with this step, first culprit and end.
  std::map<std::tuple<int, int, double>, std::map<std::string, double>> suspects;
};

/// Every run of digits becomes #.
std::string pattern_of(std::string_view path);
/// The same for only those runs in which the paths differ. They must have one pattern.
std::string common_pattern(const std::vector<std::string_view>& paths);

}  // namespace lagline::analysis

// What a program did through Kokkos, summed over ranks: plain values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/kokkos_records.h"

namespace lagline::analysis {

using format::KokkosKind;

/// A row of `calls` in the domain kokkos.
struct KokkosUse {
  /// Several if the program uses one label in several ways.
  std::set<KokkosKind> kinds;
  uint64_t count = 0;
  double time_s = 0;
  /// Whether `time_s` leaves out work on a device that was not traced.
  bool partly_timed = false;

  bool is_kernel() const { return !kinds.empty() && *kinds.begin() <= KokkosKind::parallel_scan; }
};

/// The deep copies between two memory spaces. A fill comes from "Scalar".
struct DeepCopies {
  uint64_t count = 0;
  uint64_t bytes = 0;
  /// The device's time, where it was traced. Absent if some copies returned before they were done.
  std::optional<double> time_s = 0.0;

  std::optional<double> bytes_per_s() const {
    return time_s > 0.0 ? std::optional(bytes / *time_s) : std::nullopt;
  }
};

struct KokkosProfile {
  std::map<std::string, KokkosUse> labels;
  /// By source and destination.
  std::map<std::pair<std::string, std::string>, DeepCopies> copies;
  /// The ranks that declared each key and value.
  std::map<std::pair<std::string, std::string>, std::vector<int>> metadata;
};

struct KokkosKernels {
  uint64_t launches = 0;
  double time_s = 0;
  /// Most time first.
  std::vector<std::pair<std::string_view, const KokkosUse*>> by_time;
};

KokkosKernels kernels_of(const KokkosProfile& profile);

}  // namespace lagline::analysis

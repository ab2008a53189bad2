// The catalog's records of what Kokkos's names stand for. Their counts and times are in the cells.
#pragma once

#include "format/records.h"

namespace lagline::format {

enum class KokkosKind : uint8_t {
  parallel_for,
  parallel_reduce,
  parallel_scan,
  fence,
  deep_copy,
  region,
  section,
  event,
};
inline constexpr std::string_view kKokkosKindNames[] = {
    "parallel_for", "parallel_reduce", "parallel_scan", "fence",
    "deep_copy",    "region",          "section",       "event"};

/// One way in which a name was used. A name may have several.
struct KokkosLabel {
  static constexpr auto kType = RecordType{65};
  uint32_t name = 0;
  KokkosKind kind = KokkosKind::parallel_for;
  /// The work may have gone on after the host returned, so the host's time is not its time.
  bool asynchronous = false;
  /// A deep copy's memory spaces.
  std::string_view from;
  std::string_view to;

  void fields(auto&& visit) { visit(name, kind, asynchronous, from, to); }
};

/// A later one with the same key replaces an earlier.
struct KokkosMetadata {
  static constexpr auto kType = RecordType{66};
  std::string_view key;
  std::string_view value;

  void fields(auto&& visit) { visit(key, value); }
};

}  // namespace lagline::format

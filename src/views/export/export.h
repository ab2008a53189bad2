// A run in other tools' formats. docs/export.md describes them. None holds a trace in memory, and
// all throw std::runtime_error.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <limits>

#include "analysis/model/result.h"
#include "format/run.h"

namespace lagline::views {

struct Selection {
  /// First and last ranks. Empty for all.
  std::vector<std::pair<int, int>> ranks;
  /// From the run's start.
  int64_t from_ns = 0;
  int64_t to_ns = std::numeric_limits<int64_t>::max();

  bool has(int rank) const {
    return ranks.empty() || std::any_of(ranks.begin(), ranks.end(), [&](const auto& range) {
             return range.first <= rank && rank <= range.second;
           });
  }
  bool overlaps(int64_t begin_ns, int64_t end_ns) const {
    return end_ns >= from_ns && begin_ns <= to_ns;
  }
  int64_t clip(int64_t ns) const { return std::clamp(ns, from_ns, to_ns); }
};

struct Export {
  const format::Run& run;
  const analysis::Result& result;
  Selection selection;
  /// Called now and then, with the share that is done.
  std::function<void(double share)> progress = [](double) {};
  bool with_idle_threads = false;
};

void write_perfetto(const Export& job, std::FILE* out);
/// Only in a build that has LAGLINE_HAS_OTF2. Makes the folder.
void write_otf2(const Export& job, const std::filesystem::path& folder);
/// The file must be new or empty.
void write_sqlite(const Export& job, const std::filesystem::path& path);
void write_csv(const Export& job, std::string_view table, std::FILE* out);
void write_folded(const Export& job, std::FILE* out);
void write_pprof(const Export& job, std::FILE* out);

}  // namespace lagline::views

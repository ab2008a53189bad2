// One rank's trace as the exports want it: nested intervals, in time order on each lane, in
// nanoseconds from the run's start.
#pragma once

#include <deque>

#include "format/catalog.h"
#include "format/gpu_records.h"
#include "views/export/export.h"

namespace lagline::views {

/// A message or a collective.
struct Operation {
  format::Envelope envelope;
  /// The name of the call that started it.
  uint32_t started_by = 0;
  /// Not 0 if one call starts it and a later one completes it.
  uint64_t request = 0;
};

struct Moment {
  enum Kind { call, enter, leave };

  Kind kind = call;
  /// Ids of the rank's catalog. Only a call has a site.
  uint32_t name = 0;
  uint32_t site = 0;
  /// The same, unless it is a call.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  uint64_t bytes = 0;
  /// More than 1 for a polling loop.
  uint32_t count = 1;
  std::vector<Operation> started = {};
  std::vector<Operation> completed = {};
};

/// A thread, or a GPU stream. A stream whose operations overlap gets several lanes.
struct TimelineLane {
  /// From 0 within the rank.
  uint32_t number = 0;
  std::string name;
  /// Of a stream.
  std::optional<uint32_t> gpu = {};
};

class RankTimeline {
 public:
  using Visitor = std::function<void(const TimelineLane&, const Moment&)>;

  /// `row` is an index into the result's ranks.
  RankTimeline(const Export& job, size_t row);

  const analysis::Rank& rank() const { return rank_; }
  const format::ProcessFile& file() const { return file_; }
  const format::Catalog& catalog() const { return catalog_; }
  /// Demangled and printable.
  const std::string& name(uint32_t id);
  /// The function and line that made the call. Empty if unknown.
  std::string caller(uint32_t site) const;

  /// Visits the threads one after another, and then all streams together.
  void walk(const Visitor& visit);

 private:
  void walk_thread(uint32_t thread, const std::function<void(const Moment&)>& visit);
  void walk_streams(uint32_t first_lane, const Visitor& visit) const;
  void show_progress(int64_t ns);

  const Export& job_;
  size_t row_;
  const analysis::Rank& rank_;
  format::ProcessFile file_;
  std::map<uint32_t, format::GpuClass> gpu_classes_;
  format::Catalog catalog_;
  std::map<uint32_t, std::string> names_;
  double done_ = 0;
};

/// Calls `visit(timeline, row)` for each rank of the selection.
void for_each_timeline(const Export& job, auto&& visit) {
  for (size_t row = 0; row < job.result.ranks.size(); ++row) {
    if (!job.selection.has(job.result.ranks[row].rank)) continue;
    RankTimeline timeline(job, row);
    visit(timeline, row);
  }
}

}  // namespace lagline::views

// How records that the core does not know, such as a GPU's, enter the analysis.
#pragma once

#include <memory>

#include "analysis/base/parcel.h"
#include "analysis/model/options.h"
#include "analysis/model/place_query.h"
#include "analysis/model/result.h"
#include "analysis/reduce/gpu_idleness.h"
#include "analysis/reduce/lane.h"
#include "format/catalog.h"
#include "format/symbol_table.h"

namespace lagline::analysis {

/// One process while it is being read.
class ProcessContext {
 public:
  virtual ~ProcessContext() = default;

  virtual const format::Catalog& catalog() const = 0;
  /// How many the run has, which share the analysis's memory.
  virtual size_t process_count() const = 0;
  /// An instant of this process's records, as seconds from the run's start.
  virtual double seconds(format::Time instant) const = 0;
  /// An empty lane with bins for the life of the process.
  virtual Lane make_lane(Lane::Kind kind, std::string name) const = 0;
  /// The key of a place, for `Lane::mark`.
  virtual uint64_t place(const Where& where) = 0;
  /// Where one of the catalog's sites stands in the program.
  virtual Where where_of_site(uint32_t site) = 0;
  /// The same for the computation that a cell's steps begin with.
  virtual Where where_of_gap(const format::Cell& cell) = 0;
  /// So much of a thread's time between calls was waiting for other threads: in a loop, and asleep.
  virtual void note_spinning(uint32_t thread, double time_s, double asleep_s) = 0;
  virtual TimeSplit time_of(uint32_t thread) const = 0;
  /// The process only serves the one that started it, and is no rank however busy it is.
  virtual void note_helper() = 0;
  /// One extension sets these as it finishes, for those that come after it.
  virtual std::optional<Loop>& loop() = 0;
  virtual GpuIdleness& gpu_idleness() = 0;
  /// The source locations of an address, innermost first.
  virtual std::span<const format::Location> locate(const format::Frame& frame) const = 0;
};

/// One is made for each process. Processes are read in parallel, and then published one at a time.
class Extension {
 public:
  virtual ~Extension() = default;

  /// Each record of the catalog that `format::read_catalog` does not know. Its text dies with it.
  virtual void read_catalog(const format::RawRecord& /*record*/) {}
  /// Each record of the timeline that is not the core's, and `format::Memory` and `Witness`.
  virtual void read_timeline(const format::RawRecord& /*record*/, ProcessContext& /*process*/) {}
  /// After the last record. Returns lanes for the search for incidents. Thousands of extensions
  /// are alive at once, so this should drop all that `publish` does not need.
  virtual std::vector<Lane> finish(ProcessContext& /*process*/) { return {}; }
  /// Hands the parcel every member that `publish` needs: `parcel(files_, totals_);`. A process may
  /// be read on another host, so `publish` is always called on a fresh object that has only these.
  virtual void carry(Parcel& /*parcel*/) {}
  /// Takes in what counts for this rank of its twin in a process that is no rank: the program that
  /// the rank was before an exec, or one that it started.
  virtual void absorb(const Extension& /*helper*/) {}
  /// Called in the order of `result.ranks`, and only for ranks. It may read the incidents, and add
  /// to the tables: calls, findings and counters are sorted afterwards, and equal calls are summed.
  /// The rank's own calls are the last of `result.calls`.
  virtual void publish(const Rank& /*rank*/, Result& /*result*/) {}
  /// Called after that for each process that is no rank. It has the step and the number of the rank
  /// that started it, or else the number -1.
  virtual void publish_helper(const Rank& /*helper*/, Result& /*result*/) {}
};

// domains/extensions.cpp lists the domains behind these.

std::vector<std::unique_ptr<Extension>> make_extensions();
/// Lets the domains name what their probes could not. Call it before anything reads the names.
void complete_names(format::Catalog& catalog, const format::SymbolTable& symbols);
/// Called once, after all ranks have been published.
void conclude_extensions(Result& result, const Options& options);
/// After that: what they know of the code behind a loss.
RefinedPlace ask_domains(const Result& result, const PlaceQuery& query);

}  // namespace lagline::analysis

// The analysis of a run. docs/method.md explains its stages.
#pragma once

#include <functional>
#include <map>

#include "analysis/result.h"
#include "format/run.h"

namespace lagline::analysis {

struct Options {
  /// 0 for one on each core.
  unsigned threads = 0;
  /// Whether to read traces, for `Result::waits`. Nothing else needs them.
  bool read_traces = true;
  /// Nanoseconds to add to a host's Unix time.
  std::map<std::string, int64_t> clock_corrections_ns;
  /// Opens one of the run's process files, from any thread. By default the whole file is read.
  std::function<format::ProcessFile(size_t file)> open_process;
  /// Called after each process file, from one thread at a time.
  std::function<void(size_t done, size_t total)> progress;
};

/// Takes any run: finished, killed, damaged or still running. The result does not depend on the
/// number of threads. Throws std::runtime_error only if no process file can be opened.
Result analyse(const format::Run& run, const Options& options = {});

}  // namespace lagline::analysis

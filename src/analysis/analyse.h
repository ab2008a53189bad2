// The analysis of a run. docs/method.md explains its stages.
#pragma once

#include <functional>

#include "analysis/model/result.h"
#include "format/run.h"

namespace lagline::analysis {

class Crew;

struct Options {
  /// 0 for one on each core.
  unsigned threads = 0;
  /// Whether to read traces, for `Result::waits`. Nothing else needs them.
  bool read_traces = true;
  /// Others that read part of the files, if there are any.
  Crew* crew = nullptr;
  /// Opens one of the run's process files, from any thread. By default the whole file is read.
  std::function<format::ProcessFile(size_t file)> open_process;
  /// Called after each process file, from one thread at a time.
  std::function<void(size_t done, size_t total)> progress;
  /// Called now and then with the second of the run that the replay of traces has reached.
  std::function<void(double seconds, double wall_s)> replay_progress = [](double, double) {};
  /// Called at the end of each stage, with what it did.
  std::function<void(std::string_view)> stage_done = [](std::string_view) {};
};

/// Takes any run: finished, killed, damaged or still running. The result does not depend on the
/// number of threads, nor on the crew. Throws std::runtime_error only if no process file can be
/// opened.
Result analyse(const format::Run& run, const Options& options = {});

}  // namespace lagline::analysis

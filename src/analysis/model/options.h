// What a caller may choose about the analysis.
#pragma once

#include <functional>

#include "format/run.h"

namespace lagline::analysis {

class Crew;

struct Options {
  /// 0 for one on each core.
  unsigned threads = 0;
  /// Whether to read traces, for `Result::waits`. Nothing else needs them.
  bool read_traces = true;
  /// What the time bins of all lanes may take. With less, they are wider.
  size_t bin_bytes = 192 << 20;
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

}  // namespace lagline::analysis

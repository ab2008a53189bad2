// All that the analysis finds in a run. Reports show these values and compute nothing.
#pragma once

#include "analysis/model/account.h"
#include "analysis/model/extension_results.h"
#include "analysis/model/loop.h"
#include "analysis/model/profile.h"
#include "analysis/model/variance.h"

namespace lagline::analysis {

struct Result : ExtensionResults {
  std::string folder;
  std::string program;
  double start_unix_s = 0;
  double wall_s = 0;
  /// `wall_s` without what incidents cost, except those that are the program's own work.
  double undisturbed_s = 0;
  bool running = false;
  bool traced = false;
  /// Why the run is not complete. Empty if it is.
  std::vector<std::string> problems;
  /// Those of them that say only that ranks have not ended yet.
  std::vector<std::string> open_ends;
  std::vector<std::string> notes;

  /// By step, then rank.
  std::vector<Rank> ranks;
  int steps = 0;
  /// MPI or a launcher numbered the ranks. Otherwise they are just the busy processes.
  bool has_launcher = false;
  /// Ranks of the job that left no record.
  std::vector<int> missing_ranks;
  /// Recorded processes that are not ranks: launchers, shells, helpers.
  size_t other_processes = 0;
  /// For a job that hangs or was killed: the ranks at which all waiting ends, and ranks that wait
  /// for each other in a ring.
  std::vector<int> awaited_ranks;
  std::vector<int> deadlocked_ranks;

  /// By rank, domain and name. Steps are summed.
  std::vector<Call> calls;
  std::vector<Message> messages;
  /// Most time first, as are `edges`.
  std::vector<Site> sites;
  std::vector<Edge> edges;
  std::vector<Thread> threads;
  std::vector<Counter> counters;
  std::vector<Source> sources;
  /// Summed over the ranks' main threads.
  TimeSplit time;
  std::optional<Efficiency> efficiency;
  std::optional<double> coverage;

  /// Largest loss first, as are `findings`.
  std::vector<Incident> incidents;
  std::vector<Finding> findings;
  /// Getting ready, where that is much of the run but none of it can be called waste.
  std::optional<Finding> start_up;
  /// Of several launches, the one that lasted longest.
  std::optional<Loop> loop;
  /// The wall time that the job's threads lost by taking the cores from each other.
  double self_crowded_s = 0;
  Account account;
  HeatMap heat_map;
  /// Only for a traced run.
  std::optional<WaitAnalysis> waits;

  double ranks_per_launch() const { return static_cast<double>(ranks.size()) / std::max(1, steps); }
  bool complete() const { return problems.empty() && !running; }
};

}  // namespace lagline::analysis

// What changed between two runs, and whether the program or the machine did it. docs/diff.md
// explains the method. A change is after minus before.
#pragma once

#include "analysis/derived/setup_facts.h"
#include "analysis/derived/tree_change.h"
#include "format/run.h"

namespace lagline::analysis {

/// One piece of code in both runs. Counts and times are means over the ranks.
struct Change {
  enum Kind { call, edge, kernel, function };
  struct Side {
    /// For a function, its samples.
    double count = 0;
    double time_s = 0;
    double preempted_s = 0;
    /// Of `time_s`, from the spread of its fragments.
    double variance_s2 = 0;
  };

  Kind kind = call;
  Where where;
  Side before;
  Side after;
  /// It is a call that moves data. The number of others, such as polls, may follow the waiting.
  bool is_count_the_programs = false;

  double change_s() const { return after.time_s - before.time_s; }
  double uncertainty_s() const;
};

/// Where a side has several runs, times are their means.
struct Diff {
  size_t before_runs = 1;
  size_t after_runs = 1;
  double before_s = 0;
  double after_s = 0;

  // The parts of the change in wall time. They add up.
  /// The program's: more or fewer passes, passes that take another time, other traffic, and
  /// threads that take the cores from each other.
  double more_work_s = 0;
  double slower_code_s = 0;
  double traffic_s = 0;
  double crowding_s = 0;
  /// The machine's: time off the CPU, the speed of its cores, and other witnessed incidents.
  double preempted_s = 0;
  double slow_core_s = 0;
  double incidents_s = 0;
  /// Nobody's: what lies before MPI_Init has ended or after MPI_Finalize began, and the rest.
  double start_and_end_s = 0;
  double no_witness_s = 0;

  /// Of the line between the program's share and the rest.
  double uncertainty_s = 0;
  /// Of the change in wall time. Present if both come from the runs' own spread.
  std::optional<double> wall_uncertainty_s;
  /// Each run of one side differs clearly from each of the other in the program's share.
  bool are_sides_apart = false;
  /// The speed probe's time after, over its time before. Absent unless it ran in both.
  std::optional<double> probe_ratio;
  /// Largest change first.
  std::vector<Change> changes;
  std::vector<SetupDifference> differences;
  /// Empty unless all runs have stacks.
  TreeChange tree;
  std::vector<ChangedPath> paths;
  /// What makes the two runs hard to compare.
  std::vector<std::string> notes;

  double change_s() const { return after_s - before_s; }
  double program_s() const { return more_work_s + slower_code_s + traffic_s + crowding_s; }
  bool is_program_beyond_doubt() const {
    return are_sides_apart || std::abs(program_s()) > uncertainty_s;
  }
  double machine_s() const { return preempted_s + slow_core_s + incidents_s; }
  double unexplained_s() const { return start_and_end_s + no_witness_s; }
  /// "program", "machine", "both", "unexplained" or "none".
  std::string_view verdict() const;
  /// The sampled function that holds most of the program's share, if that is to blame. Else null.
  const Change* function_to_blame() const;
};

struct AnalysedRun {
  format::Run run;
  Result result;
};

/// Each side needs a run, and each run ranks.
Diff compare(std::span<const AnalysedRun> before, std::span<const AnalysedRun> after);

/// Only the shares of the change, and the notes.
Diff split_change(const AnalysedRun& before, const AnalysedRun& after);

/// Matches calls, edges, kernels and functions by name, so that a rebuild does no harm.
std::vector<Change> match_code(std::span<const AnalysedRun> before,
                               std::span<const AnalysedRun> after);

/// One pair of runs cannot show how much identical runs differ for causes that no witness sees.
/// This share of any time is allowed for that.
inline constexpr double kRunToRunShare = 0.06;

}  // namespace lagline::analysis

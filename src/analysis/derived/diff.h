// What changed between two runs, and whether the program or the machine did it. docs/diff.md
// explains the method. A change is after minus before.
#pragma once

#include "analysis/model/result.h"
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

  double change_s() const { return after.time_s - before.time_s; }
  double uncertainty_s() const;
};

struct Diff {
  double before_s = 0;
  double after_s = 0;

  // The parts of the change in wall time. They add up.
  /// The program's: more or fewer passes, passes that take another time, and other traffic.
  double more_work_s = 0;
  double slower_code_s = 0;
  double traffic_s = 0;
  /// The machine's: time off the CPU, the speed of its cores, and other witnessed incidents.
  double preempted_s = 0;
  double slow_core_s = 0;
  double incidents_s = 0;
  /// Nobody's: what lies before MPI_Init has ended or after MPI_Finalize began, and the rest.
  double start_and_end_s = 0;
  double no_witness_s = 0;

  /// Of the line between the program's share and the rest.
  double uncertainty_s = 0;
  /// The speed probe's time after, over its time before. Absent unless it ran in both.
  std::optional<double> probe_ratio;
  /// Largest change first.
  std::vector<Change> changes;
  /// What makes the two runs hard to compare.
  std::vector<std::string> notes;

  double change_s() const { return after_s - before_s; }
  double program_s() const { return more_work_s + slower_code_s + traffic_s; }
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

/// Both runs must have ranks.
Diff compare(const AnalysedRun& before, const AnalysedRun& after);

/// Matches calls, edges, kernels and functions by name, so that a rebuild does no harm.
std::vector<Change> match_code(const Result& before, const Result& after);

/// One pair of runs cannot show how much identical runs differ for causes that no witness sees.
/// This share of any time is allowed for that.
inline constexpr double kRunToRunShare = 0.06;

}  // namespace lagline::analysis

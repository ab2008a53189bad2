// The run's wall time in parts that add up to it: plain values.
#pragma once

#include <string>
#include <vector>

namespace lagline::analysis {

struct AccountPart {
  std::string name;
  double time_s = 0;
};

struct Account {
  /// Until the ranks have left MPI_Init, and from when the last has reached MPI_Finalize or
  /// stopped.
  double start_up_s = 0;
  double finish_s = 0;
  /// What the job would take if nothing were lost and no message took any time.
  double work_s = 0;
  /// Messages and collectives, after all sides were ready.
  double transfer_s = 0;
  /// By the incidents' causes and the findings' kinds, the largest first.
  std::vector<AccountPart> losses;
  /// Waiting whose culprit is known, but too small for a finding.
  double minor_s = 0;
  /// Waiting whose culprit is not known.
  double unexplained_s = 0;

  /// All of the above, in the order in which reports show them.
  std::vector<AccountPart> parts() const {
    std::vector<AccountPart> all = {
        {"start-up", start_up_s}, {"work", work_s}, {"transfer", transfer_s}};
    all.insert(all.end(), losses.begin(), losses.end());
    all.insert(
        all.end(),
        {{"small-losses", minor_s}, {"unexplained-waiting", unexplained_s}, {"finish", finish_s}});
    return all;
  }
  double total_s() const {
    double sum_s = 0;
    for (const AccountPart& part : parts()) sum_s += part.time_s;
    return sum_s;
  }
};

}  // namespace lagline::analysis

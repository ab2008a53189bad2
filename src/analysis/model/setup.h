// How a run was made: plain values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lagline::analysis {

struct Setup {
  /// Empty if there is none.
  std::string label;
  std::string job_id;
  std::set<std::string> cpu_models;
  /// Each variable's values among the ranks. Absent if no rank's could be read.
  std::optional<std::map<std::string, std::set<std::string>>> variables;
  /// The first rank's. Absent without --keep-args.
  std::optional<std::vector<std::string>> arguments;
  /// The path and the `Module::key` of each file in which a call or a sample was seen.
  std::set<std::pair<std::string, std::string>> libraries;
  /// The most threads that did some work in one rank.
  size_t threads = 0;
  /// On how many CPUs a rank's threads may run: each number that occurs.
  std::set<size_t> cpus_per_rank;
};

}  // namespace lagline::analysis

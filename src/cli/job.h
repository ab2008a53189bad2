// Which job a `lagline run` records, and what part it has among others that record the same one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lagline::cli {

struct Job {
  /// Decides who may share the run's folder.
  std::string key;
  /// Whether other copies of `lagline run` record it too.
  bool shared = false;
  /// If there is one copy for each rank. Otherwise this one has all ranks on its host.
  int rank = -1;
  int size = 0;
  bool first_on_host = true;
  /// If a later launch may have the same key: this copy's name among those of one launch.
  std::string seat;
  /// From --label.
  std::string label;

  /// Eight hex digits that all its ranks share.
  std::string short_name() const;
  /// A folder's name with the job's id for each %j, and a percent sign for each %%.
  std::string fill_in(std::string_view pattern) const;

  /// Says a line once for the whole job, as far as that can be told.
  void warn(const std::string& text) const;
};

/// Empty outside a scheduler's job.
std::string scheduler_job_id();

Job find_job(const std::vector<std::string>& command);

}  // namespace lagline::cli

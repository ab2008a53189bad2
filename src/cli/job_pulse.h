// Tells cheaply for how long a running job has stood still, from the ends of its files.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <set>

namespace lagline::cli {

class JobPulseReader {
 public:
  explicit JobPulseReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// At most so long. It reads no further once a process shows that it is under `enough_s`, so a
  /// job that makes progress costs one file.
  double standstill_s(double enough_s);
  /// Whether each living process writes again within a few seconds, and the job still stands. A
  /// record that is a second old may be of a wait that has ended since.
  bool goes_on_standing(double enough_s);

 private:
  struct Growth {
    uint64_t bytes = 0;
    std::chrono::steady_clock::time_point seen;
  };

  std::filesystem::path folder_;
  std::set<std::filesystem::path> ended_;
  std::map<std::filesystem::path, Growth> growths_;
  std::filesystem::path moved_last_;
};

}  // namespace lagline::cli

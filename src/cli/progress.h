// A line on the terminal that tells how far long work has come.
#pragma once

#include <chrono>
#include <string>

namespace lagline::cli {

/// Silent for the first second, and unless standard error is a terminal. Wipes its line at the end.
class Progress {
 public:
  explicit Progress(std::string activity, bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(double share);
  void rename(std::string activity) { activity_ = std::move(activity); }

 private:
  std::string activity_;
  std::chrono::steady_clock::time_point next_line_;
  int width_ = 0;
};

}  // namespace lagline::cli

#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace lagline::cli {

using std::chrono::steady_clock;

Progress::Progress(std::string activity, bool wanted)
    : activity_(std::move(activity)),
      next_line_(wanted && isatty(STDERR_FILENO) != 0
                     ? steady_clock::now() + std::chrono::seconds(1)
                     : steady_clock::time_point::max()) {}

Progress::~Progress() {
  if (width_ > 0) std::fprintf(stderr, "\r%*s\r", width_, "");
}

void Progress::show(double share) {
  if (steady_clock::now() < next_line_) return;
  next_line_ = steady_clock::now() + std::chrono::milliseconds(200);
  const std::string line =
      fmt::format("lagline: {}, {:3.0f}%", activity_, 100 * std::clamp(share, 0.0, 1.0));
  width_ = std::max(width_, static_cast<int>(line.size()));
  std::fprintf(stderr, "\r%-*s", width_, line.c_str());
}

}  // namespace lagline::cli

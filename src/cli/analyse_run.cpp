#include "cli/analyse_run.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <memory>
#include <utility>

#include "cli/load_run.h"

namespace lagline::cli {

analysis::Result analyse_run(const std::string& folder, analysis::Options options) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point next_line = Clock::now() + std::chrono::seconds(1);
  bool shown = false;
  if (isatty(STDERR_FILENO) != 0) {
    options.progress = [&](size_t done, size_t total) {
      if (Clock::now() < next_line) return;
      next_line = Clock::now() + std::chrono::milliseconds(200);
      std::fprintf(stderr, "\rlagline: read %zu of %zu processes", done, total);
      shown = true;
    };
  }
  analysis::Result result = analysis::analyse(load_run(folder, options.read_traces), options);
  if (shown) std::fprintf(stderr, "\r%60s\r", "");
  return result;
}

std::function<void(std::string_view)> stage_printer() {
  using Clock = std::chrono::steady_clock;
  const auto last =
      std::make_shared<std::pair<Clock::time_point, std::clock_t>>(Clock::now(), std::clock());
  return [last](std::string_view stage) {
    const auto [began, cpu] = std::exchange(*last, {Clock::now(), std::clock()});
    fmt::print(stderr, "lagline: {:8.3f} s, {:8.3f} s of CPU: {}\n",
               std::chrono::duration<double>(last->first - began).count(),
               static_cast<double>(last->second - cpu) / CLOCKS_PER_SEC, stage);
  };
}

}  // namespace lagline::cli

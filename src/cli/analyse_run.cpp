#include "cli/analyse_run.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <memory>
#include <utility>

#include "cli/load_run.h"
#include "cli/progress.h"
#include "format/hash.h"
#include "views/views.h"

namespace lagline::cli {

analysis::Result analyse_with_progress(const format::Run& run, analysis::Options options,
                                       const std::string& activity) {
  Progress progress(activity);
  options.progress = [&](size_t done, size_t total) { progress.show(1.0 * done / total); };
  options.replay_progress = [&](double seconds, double wall_s) {
    progress.rename("replaying the traces");
    progress.show(seconds / wall_s);
  };
  return analysis::analyse(run, options);
}

uint64_t identity_of_run(const format::Run& run) {
  uint64_t hash = format::hash_text(run.manifest.job, run.manifest.start_unix_ns);
  for (const std::filesystem::path& file : run.process_files) {
    hash = format::hash_text(file.filename().native(), hash);
  }
  return hash;
}

analysis::Result analyse_run(const std::string& folder, const analysis::Options& options) {
  return analyse_with_progress(load_run(folder, options.read_traces), options);
}

void warn_if_incomplete(const analysis::Result& result) {
  constexpr size_t kMostLines = 4;
  for (size_t i = 0; i < std::min(result.problems.size(), kMostLines); ++i) {
    fmt::print(stderr, "lagline: incomplete: {}\n", views::printable(result.problems[i]));
  }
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

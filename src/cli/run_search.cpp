#include "cli/run_search.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/presence.h"
#include "format/layout.h"
#include "format/run.h"
#include "views/base/words.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

/// For a run that cannot be opened, when it was written. Whoever reads it says what is wrong.
int64_t start_of(const fs::path& run) try {
  return format::open_run(run).manifest.start_unix_ns;
} catch (const std::runtime_error&) {
  return written_at(run).value_or(std::chrono::nanoseconds(0)).count();
}

/// What cannot be looked into is known by the name that Lagline gives it.
bool is_run(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) {
    return path.extension() == ".lagline" ||
           (!fs::exists(path.parent_path() / format::kManifestFile, error) &&
            format::holds_records(path));
  }
  return fs::exists(path / format::kManifestFile, error) ||
         (error == std::errc::permission_denied &&
          path.filename().string().starts_with("lagline-"));
}

}  // namespace

std::vector<fs::path> runs_in(const fs::path& folder) {
  if (is_run(folder)) return {folder};
  const std::string name = folder == "." ? "this folder" : views::printable(folder.string());
  std::error_code error;
  std::vector<std::pair<int64_t, fs::path>> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (is_run(entry)) found.emplace_back(start_of(entry), entry.path().lexically_normal());
  }
  if (error) throw std::runtime_error(fmt::format("cannot list {}: {}", name, error.message()));
  if (found.empty()) {
    throw std::runtime_error(
        fmt::format("there is no run in {}; make one with `lagline run -- COMMAND`", name));
  }
  std::ranges::sort(found);
  std::vector<fs::path> runs;
  runs.reserve(found.size());
  for (auto& [start, run] : found) runs.push_back(std::move(run));
  return runs;
}

}  // namespace lagline::cli

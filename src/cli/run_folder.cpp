#include "cli/run_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "format/layout.h"
#include "format/run.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

/// Other ranks may be setting the folder up just now: their drafts come first, then the manifest.
bool holds_foreign_files(const fs::path& folder) {
  if (!fs::is_directory(folder)) return false;
  const bool has_files =
      std::any_of(fs::directory_iterator(folder), {}, [](const fs::directory_entry& entry) {
        return !entry.path().filename().string().starts_with(format::kDraftPrefix);
      });
  return has_files && !fs::exists(folder / format::kManifestFile);
}

std::string folder_stem(std::string program) {
  constexpr size_t kLongestName = 64;
  program.resize(std::min(program.size(), kLongestName));
  std::replace_if(
      program.begin(), program.end(),
      [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; }, '-');
  return "lagline-" + program + "-";
}

/// One more than the highest number so far, so that the newest run sorts last.
fs::path make_numbered_folder(const std::string& stem) {
  int64_t number = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(".")) {
    const std::string name = entry.path().filename().string();
    const std::string_view digits = name.starts_with(stem) ? format::after(name, stem) : "";
    if (digits.size() < 8 && digits.find_first_not_of("0123456789") == std::string_view::npos) {
      number = std::max(number, format::number_at(digits));
    }
  }
  while (true) {
    fs::path folder = fmt::format("{}{:04}", stem, ++number);
    if (fs::create_directory(folder)) return folder;
  }
}

void claim(const fs::path& folder, const std::string& program, const format::JobKey& job) {
  const char* remedy = "choose another folder with -o, or remove this one";
  if (holds_foreign_files(folder)) {
    throw std::runtime_error(
        fmt::format("{} holds other files and is not a run; {}", folder.string(), remedy));
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const format::Manifest found =
      format::create_run(folder, {.job = job.c_str(),
                                  .program = program,
                                  .start_unix_ns = std::chrono::nanoseconds(now).count()});
  if (found.job != job.view()) {
    throw std::runtime_error(
        fmt::format("{} holds the run of another job; {}", folder.string(), remedy));
  }
}

}  // namespace

fs::path claim_run_folder(const std::string& wanted, const std::string& program,
                          const format::Launcher& launcher) {
  const format::JobKey job = format::job_key(launcher);
  fs::path folder = wanted;
  try {
    if (wanted.empty()) {
      // The ranks of one job may run different programs.
      folder = is_one_of_several(launcher)
                   ? fs::path(folder_stem("job") + format::short_job_name(job).c_str())
                   : make_numbered_folder(folder_stem(program));
    }
    claim(folder, program, job);
    return folder;
  } catch (const std::system_error& error) {
    const std::string problem =
        fmt::format("cannot write {}: {}; choose a writable folder with -o",
                    folder.empty() ? "a run in the working directory" : folder.string(),
                    error.code().message());
    const int code = error.code().value();
    if (wanted.empty() || code == ENOSPC || code == EDQUOT || code == EROFS || code == EFBIG ||
        code == EIO) {
      std::error_code ignored;
      if (fs::is_directory(folder, ignored)) fs::remove(folder, ignored);
      throw DiskUnusable(problem);
    }
    throw std::runtime_error(problem);
  }
}

}  // namespace lagline::cli

#include "cli/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "format/launcher.h"
#include "format/layout.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kOtherFolder[] = "choose another folder with -o, or remove this one";

/// Other ranks may be setting the folder up just now: their drafts come first, then the manifest.
bool holds_foreign_files(const fs::path& folder) {
  if (fs::exists(folder / format::kManifestFile) || !fs::is_directory(folder)) return false;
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

/// Each rank comes once in each launch, so all of them find the same folders used up.
bool take_seat(const fs::path& folder, const std::string& seat) {
  const fs::path path = folder / (format::kSeatPrefix + seat);
  const int file = format::open_file(path.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  const bool taken = file < 0 && errno == EEXIST;
  format::close_file(file);
  return !taken;
}

/// A key that holds a port comes again by chance.
bool has_ended_with_all_ranks(const fs::path& folder, const Job& job) {
  const fs::path path = folder / format::kJobSymbolFile;
  format::SymbolTable names;
  return job.size > 0 && fs::exists(path) && names.load(format::ProcessFile(path)) &&
         names.covered_files() >= static_cast<size_t>(job.size);
}

/// Takes the first of FOLDER, FOLDER-restart-1, ... that is free or this job's.
ClaimedRun claim(const fs::path& first, bool is_default, const std::string& program,
                 const Job& job) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const format::Manifest own{.job = job.key,
                             .program = program,
                             .start_unix_ns = now.count(),
                             .host = format::host_name().c_str()};
  fs::path folder = first;
  for (int restart = 1;; ++restart) {
    const format::Manifest found = join_run_folder(folder, own);
    const bool is_ours = found.job == job.key &&
                         (job.seat.empty() ? !is_default || !has_ended_with_all_ranks(folder, job)
                                           : take_seat(folder, job.seat));
    if (is_ours && folder != first && !is_default) {
      job.warn(fmt::format("{} holds an earlier run, so this one goes to {}", first.string(),
                           folder.string()));
    }
    if (is_ours) return {folder, found};
    // A refusal would end a job that its scheduler has started again, with nobody there to mend it.
    if (!is_default && job.seat.empty() && format::restart_count() == 0) {
      throw std::runtime_error(
          fmt::format("{} holds the run of another job; {}", folder.string(), kOtherFolder));
    }
    folder = fmt::format("{}-restart-{}", (first / "").parent_path().string(), restart);
  }
}

}  // namespace

format::Manifest join_run_folder(const fs::path& folder, const format::Manifest& manifest) {
  if (holds_foreign_files(folder)) {
    throw std::runtime_error(
        fmt::format("{} holds other files and is not a run; {}", folder.string(), kOtherFolder));
  }
  return format::create_run(folder, manifest);
}

ClaimedRun claim_run_folder(const std::string& wanted, const std::string& program, const Job& job) {
  fs::path folder = wanted;
  try {
    if (wanted.empty()) {
      // The ranks of one job may run different programs.
      const format::Text<12> name = format::short_job_name(format::JobKey("%s", job.key.c_str()));
      folder = job.shared ? fs::path(folder_stem("job") + name.c_str())
                          : make_numbered_folder(folder_stem(program));
    }
    return claim(folder, wanted.empty(), program, job);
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

// Ranks send no messages and may come minutes apart, so they agree through the disk. Each looks for
// a manifest with its job's key, in the wanted folder and in the one beside it whose name follows
// from that key. If the wanted folder is another's, the first rank to get the lock decides for all.
#include "cli/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "cli/earlier_run.h"
#include "cli/numbered_name.h"
#include "cli/presence.h"
#include "format/hash.h"
#include "format/layout.h"
#include "format/manifest.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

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

/// A host that had no part in the earlier launch finds its seat free.
bool has_ended_long_ago(const fs::path& folder) {
  constexpr std::chrono::minutes kBeyondClockErrors(10);
  const auto ended = written_at(folder / format::kJobSymbolFile);
  return ended && std::chrono::system_clock::now().time_since_epoch() - *ended > kBeyondClockErrors;
}

/// Without a slash at its end, and past links: also one to a folder that is yet to be made.
fs::path named_place(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    while (path.has_parent_path() && path != path.root_path() &&
           (path.filename().empty() || path.filename() == ".")) {
      path = path.parent_path();
    }
    std::error_code no_link;
    const fs::path target = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / target;
  }
  return path.filename() == ".." ? fs::canonical(path) : path;
}

/// The kernel compares the mounts before it looks for the file, so this tells a bind mount too.
bool is_mount_point(const fs::path& folder) {
  const std::string absent = format::draft_name(format::random_token()).c_str();
  return rename((folder / absent).c_str(), (folder / ".." / absent).c_str()) != 0 && errno == EXDEV;
}

/// Begins the paths of the folders beside `place`. They go inside it where its parent is another
/// disk, is closed, or is not where the user works.
fs::path stem_beside(const fs::path& place) {
  // Leaves room for the endings within a file name's 255 bytes.
  constexpr size_t kLongestName = 220;
  std::error_code ignored;
  if (fs::is_directory(place, ignored) &&
      (!place.has_filename() || fs::equivalent(place, ".", ignored) || is_mount_point(place) ||
       access((place / "..").c_str(), W_OK) != 0)) {
    return place / "lagline";
  }
  return place.parent_path() / place.filename().string().substr(0, kLongestName);
}

/// Opening a folder makes an NFS client drop what it remembers of the names in it.
void look_afresh(const fs::path& folder) {
  format::close_file(format::open_file((folder / ".").c_str(), O_RDONLY | O_DIRECTORY));
}

fs::path folder_of_launch(const fs::path& first, int restart) {
  return restart == 0 ? first : fs::path(fmt::format("{}-restart-{}", first.string(), restart));
}

class Claimant {
 public:
  Claimant(const std::string& program, const Job& job)
      : job_(job),
        own_{.job = job.key,
             .program = program,
             .start_unix_ns =
                 std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch())
                     .count(),
             .host = format::host_name().c_str(),
             .label = job.label,
             .job_id = scheduler_job_id()} {}

  /// Takes the first of FIRST, FIRST-restart-1, ... that is free or this launch's.
  ClaimedRun claim_in_turn(const fs::path& first, bool is_default) const {
    for (int restart = 0;; ++restart) {
      const fs::path folder = folder_of_launch(first, restart);
      if (is_default && job_.seat.empty() && has_ended_with_all_ranks(folder, job_)) continue;
      if (fs::is_symlink(folder) && !fs::exists(folder)) continue;
      if (std::optional<ClaimedRun> run = enter(folder)) return *run;
    }
  }

  /// The command may look at the working directory first, as `git clone SOURCE .` does. So the
  /// observer makes the folder, a little later: see format::make_run().
  ClaimedRun put_off(const fs::path& folder) const {
    if (access(fs::current_path().c_str(), W_OK | X_OK) != 0)
      throw std::system_error(errno, std::generic_category());
    return {.folder = folder, .manifest = own_, .exists = false};
  }

  ClaimedRun claim_wanted(const fs::path& place) const {
    const fs::path stem = stem_beside(place);
    const fs::path beside = fmt::format("{}-{}", stem.string(), job_.short_name());
    FolderLock lock(stem.parent_path() / fmt::format("{}{:016x}-", format::kDraftPrefix,
                                                     format::hash_text(stem.filename().string())));
    // With the lock, look once more: the rank that held it before may have decided.
    for (bool locked = false;; locked = lock.try_take()) {
      look_afresh(place.parent_path());
      look_afresh(place);
      if (std::optional<ClaimedRun> run = rejoin(beside)) return *run;
      if (std::optional<ClaimedRun> run = enter(place)) {
        if (job_.seat.empty()) return *run;
        // The seat may have been free because an earlier launch's are being moved out just now.
        lock.await_free();
        run->manifest = format::create_run(place, own_);
        if (run->manifest.job == job_.key) return *run;
      }
      if (locked) return decide(place, stem, beside, lock);
    }
  }

 private:
  bool is_own(const format::Manifest& found) const {
    return found.job == own_.job && found.start_unix_ns == own_.start_unix_ns;
  }

  /// Makes the run, or joins it if it is this launch's. Nothing if the place is another's.
  std::optional<ClaimedRun> enter(const fs::path& folder) const {
    const fs::file_status before = fs::status(folder);
    if (fs::is_regular_file(before)) return std::nullopt;
    format::Manifest found;
    try {
      if (holds_foreign_files(folder)) return std::nullopt;
      found = format::create_run(folder, own_);
    } catch (const std::system_error& error) {
      if (!fs::exists(before)) rmdir(folder.c_str());
      if (fs::is_directory(before) && error.code() == std::errc::permission_denied) return {};
      throw;
    } catch (const std::runtime_error&) {
      // Its format is newer.
      return std::nullopt;
    }
    if (found.job.empty() && !fs::exists(before)) {
      throw std::system_error(std::make_error_code(std::errc::io_error));
    }
    // In containers, jobs of one process may well have the same host, pid and key.
    if (job_.shared ? found.job != job_.key : !is_own(found)) return std::nullopt;
    if (!job_.seat.empty() &&
        ((job_.rank < 0 && has_ended_long_ago(folder)) || !take_seat(folder, job_.seat))) {
      return std::nullopt;
    }
    return ClaimedRun{folder, found};
  }

  /// The folder beside the wanted one, if another rank of this launch has gone there.
  std::optional<ClaimedRun> rejoin(const fs::path& first) const {
    for (int restart = 0; job_.shared; ++restart) {
      const fs::path folder = folder_of_launch(first, restart);
      std::error_code absent;
      if (!fs::exists(folder, absent)) break;
      if (!fs::exists(folder / format::kManifestFile, absent)) continue;
      if (std::optional<ClaimedRun> run = enter(folder)) return run;
    }
    return std::nullopt;
  }

  ClaimedRun decide(const fs::path& place, const fs::path& stem, const fs::path& beside,
                    FolderLock& lock) const {
    std::string obstacle = "is in use by another job";
    try {
      if (!format::holds_records(fs::is_directory(place) ? place / format::kManifestFile : place)) {
        obstacle = !fs::is_directory(place) ? "is a file"
                   : fs::is_empty(place)    ? "cannot be written"
                                            : "holds other files";
      } else if (const format::Run earlier = format::open_run(place); !is_in_use(earlier, lock)) {
        const fs::path aside = move_aside(earlier, stem, own_, lock);
        if (std::optional<ClaimedRun> run = enter(place)) {
          run->notice =
              fmt::format("the earlier run in {} is now {}", place.string(), aside.string());
          return *run;
        }
      }
    } catch (const std::system_error& error) {
      obstacle = fmt::format("cannot be taken over ({})", error.code().message());
    } catch (const std::runtime_error&) {
      obstacle = "holds a run that this Lagline cannot read";
    }
    lock.renew();
    ClaimedRun run = claim_in_turn(beside, false);
    run.notice =
        fmt::format("{} {}, so this run goes to {}", place.string(), obstacle, run.folder.string());
    return run;
  }

  const Job& job_;
  format::Manifest own_;
};

}  // namespace

format::Manifest join_run_folder(const fs::path& folder, const format::Manifest& manifest) {
  if (holds_foreign_files(folder)) {
    throw std::runtime_error(fmt::format(
        "{} holds other files and is not a run; choose another folder with -o, or remove this one",
        folder.string()));
  }
  return format::create_run(folder, manifest);
}

ClaimedRun claim_run_folder(const std::string& wanted, const std::string& program, const Job& job) {
  const Claimant claimant(program, job);
  try {
    while (!wanted.empty()) {
      try {
        return claimant.claim_wanted(named_place(wanted));
      } catch (const LockLost&) {
        // Whoever has the lock now finishes the work.
      }
    }
    if (!job.shared) {
      const std::string stem = folder_stem(program);
      return claimant.put_off(fmt::format("{}{:04}", stem, highest_number_after(stem) + 1));
    }
    // The ranks of one job may run different programs.
    const fs::path first = folder_stem("job") + job.short_name();
    return job.seat.empty() && !fs::exists(fs::symlink_status(first))
               ? claimant.put_off(first)
               : claimant.claim_in_turn(first, true);
  } catch (const std::system_error& error) {
    throw std::runtime_error(fmt::format("cannot write {}: {}; choose a writable folder with -o",
                                         wanted.empty() ? "a run in the working directory" : wanted,
                                         error.code().message()));
  }
}

}  // namespace lagline::cli

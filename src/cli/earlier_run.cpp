// The files move, and the folder stays. Were it renamed, NFS clients that knew it would go on
// finding it under its old name for up to a minute, and the new ranks would write into the old run.
// It also keeps what the user gave it: its mode, its striping, a link to it or a mount on it.
#include "cli/earlier_run.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/numbered_name.h"
#include "cli/presence.h"
#include "format/catalog.h"
#include "format/layout.h"
#include "format/manifest.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_with_prefix(const fs::path& folder, std::string_view prefix) {
  std::vector<std::string> names;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.filename().string().starts_with(prefix)) names.push_back(path.filename());
  }
  return names;
}

bool is_fresh(const fs::path& file, const FolderLock& lock) {
  const std::optional<std::chrono::nanoseconds> written = written_at(file);
  return written && lock.taken_at() - *written < kLongestSilence;
}

bool has_running_process(const format::Run& run, FolderLock& lock) {
  for (const fs::path& file : run.process_files) {
    lock.renew();
    // A launcher that has ended has taken its ranks on other hosts with it.
    const bool may_run_elsewhere = !run.exit && is_fresh(file, lock);
    if (!may_run_elsewhere && format::local_pid_of_file(file.filename().string()) == 0) continue;
    const format::Catalog catalog = format::read_catalog(format::ProcessFile(file));
    if (!catalog.process || catalog.end || catalog.exit) continue;
    if (format::is_running(*catalog.process).value_or(may_run_elsewhere)) return true;
  }
  return false;
}

/// The old run is open to whom it was open before, and to nobody else.
void make_folder_like(const fs::path& folder, const fs::path& model) {
  struct stat status {};
  if (stat(model.c_str(), &status) != 0 || mkdir(folder.c_str(), S_IRWXU) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  if (chown(folder.c_str(), status.st_uid, status.st_gid) != 0 &&
      chown(folder.c_str(), -1, status.st_gid) != 0) {
    return;
  }
  constexpr char kAccessList[] = "system.posix_acl_access";
  char list[4096];
  const ssize_t size = getxattr(model.c_str(), kAccessList, list, sizeof list);
  removexattr(folder.c_str(), kAccessList);
  if (size > 0 && setxattr(folder.c_str(), kAccessList, list, size, 0) != 0) return;
  chmod(folder.c_str(), status.st_mode | S_IRWXU);
}

/// A move that was killed halfway has left the run's manifest in both folders.
bool is_half_moved(const format::Run& run, const fs::path& aside) {
  std::error_code missing;
  char here[1024];
  char there[1024];
  return fs::is_directory(fs::symlink_status(aside, missing)) &&
         format::read_start((run.folder / format::kManifestFile).c_str(), here) ==
             format::read_start((aside / format::kManifestFile).c_str(), there) &&
         std::ranges::none_of(run.file_names,
                              [&](const std::string& name) { return fs::exists(aside / name); });
}

/// Data sets have `.names` files too, and the job may need them where they are.
bool is_users_file(const fs::path& name) {
  return name.extension() == format::kSymbolSuffix && name != format::kJobSymbolFile &&
         name.stem().string().find_first_not_of("0123456789abcdef") != std::string::npos;
}

void move_files(const format::Run& run, const fs::path& aside, FolderLock& lock) {
  const fs::path manifest = run.folder / format::kManifestFile;
  std::error_code no_link;
  fs::create_hard_link(manifest, aside / format::kManifestFile, no_link);
  if (!fs::exists(aside / format::kManifestFile))
    fs::copy_file(manifest, aside / format::kManifestFile);
  std::vector<std::string> names = names_with_prefix(run.folder, format::kSeatPrefix);
  names.insert(names.begin(), run.file_names.begin(), run.file_names.end());
  std::erase_if(names, is_users_file);
  for (const std::string& name : names) {
    lock.renew();
    fs::rename(run.folder / name, aside / name);
  }
  for (const std::string& name : names_with_prefix(run.folder, kPresencePrefix)) {
    unlink((run.folder / name).c_str());
  }
}

void move_back(const fs::path& aside, const fs::path& folder) {
  std::error_code ignored;
  bool is_emptied = true;
  for (const std::string& name : names_with_prefix(aside, "")) {
    if (name == format::kManifestFile) continue;
    is_emptied = rename((aside / name).c_str(), (folder / name).c_str()) == 0 && is_emptied;
  }
  if (is_emptied) fs::remove(aside / format::kManifestFile, ignored);
  fs::remove(aside, ignored);
}

/// The folder is never without a manifest, so no other job can take it meanwhile, and the new
/// job's ranks join only once the old files have gone.
void replace_run(const format::Run& run, const fs::path& aside, const format::Manifest& next,
                 FolderLock& lock) {
  const fs::path draft = run.folder / format::draft_name(format::random_token()).c_str();
  try {
    const int file = format::open_file(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL);
    const std::string text = format::text_of(next);
    const int error = file < 0 ? errno : format::write_all(file, text.data(), text.size());
    format::close_file(file);
    if (error != 0) throw std::system_error(error, std::generic_category());
    if (!fs::exists(aside)) make_folder_like(aside, run.folder);
    move_files(run, aside, lock);
    lock.renew();
    fs::rename(draft, run.folder / format::kManifestFile);
  } catch (const LockLost&) {
    unlink(draft.c_str());
    throw;
  } catch (const std::system_error&) {
    unlink(draft.c_str());
    if (fs::exists(aside)) move_back(aside, run.folder);
    throw;
  }
}

}  // namespace

bool is_in_use(const format::Run& run, FolderLock& lock) {
  if (run.pack) return false;
  const std::vector<std::string> presences = names_with_prefix(run.folder, kPresencePrefix);
  for (const std::string& name : presences) {
    lock.renew();
    if (maker_runs(run.folder / name).value_or(is_fresh(run.folder / name, lock))) return true;
  }
  const std::optional<bool> supervised = format::is_supervised(run.manifest);
  if (supervised == true) return true;
  // Its job has made the manifest just now, and nothing else yet.
  if (presences.empty() && run.file_names.empty() && !supervised) {
    return is_fresh(run.folder / format::kManifestFile, lock);
  }
  return !run.has_all_names() && has_running_process(run, lock);
}

fs::path move_aside(const format::Run& run, const fs::path& stem, const format::Manifest& next,
                    FolderLock& lock) {
  const std::string prefix = stem.string() + ".old-";
  const int64_t latest = highest_number_after(prefix);
  fs::path aside = prefix + std::to_string(latest + 1);
  if (run.pack) {
    lock.renew();
    fs::rename(run.folder, aside);
    return aside;
  }
  if (is_half_moved(run, prefix + std::to_string(latest))) aside = prefix + std::to_string(latest);
  // A killed process's mapping names its file's path, by which later jobs would look for it in
  // vain.
  lock.renew();
  format::salvage_run(run.folder);
  // Read again: the job may have added its last files just before it was seen to have ended.
  replace_run(format::open_run(run.folder), aside, next, lock);
  return aside;
}

}  // namespace lagline::cli

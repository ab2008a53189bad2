#include "cli/run_transfer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "cli/load_run.h"
#include "cli/presence.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

/// A file of Lagline's that holds no records.
bool is_scaffolding(const std::string& name) {
  return name.starts_with(format::kSeatPrefix) || name.starts_with(format::kDraftPrefix) ||
         name.starts_with(kPresencePrefix) || name == format::kManifestFile;
}

}  // namespace

SettledRun settle_run(const fs::path& path) {
  format::salvage_run(path);
  SettledRun settled{format::open_run(path, format::Links::leave_out)};
  for (const std::string& name : settled.run.links_left_out) {
    fmt::print(stderr, "lagline: {} is a symbolic link, and is left out\n",
               views::printable((path / name).string()));
  }
  if (settled.run.has_all_names()) return settled;
  Survey survey(settled.run);
  settled.unended = survey.read(files_of(settled.run));
  settled.new_names = survey.resolve();
  return settled;
}

void check_finished(const SettledRun& settled) {
  const format::Run& run = settled.run;
  if (run.pack) return;
  if (!run.exit && format::is_supervised(run.manifest) == true) {
    throw std::runtime_error(fmt::format(
        "{} is still being written: its `lagline run` goes on; try again once the job has ended",
        run.folder.string()));
  }
  for (const size_t file : settled.unended) {
    const format::Catalog catalog = format::read_catalog(run.open(file));
    if (!catalog.process || catalog.end || catalog.exit) continue;
    const auto age =
        fs::file_time_type::clock::now() - fs::last_write_time(run.process_files[file]);
    if (format::is_running(*catalog.process).value_or(!run.exit && age < kLongestSilence)) {
      throw std::runtime_error(fmt::format(
          "{} is still being written by process {} on {}; try again once the job has ended",
          run.folder.string(), catalog.process->pid, catalog.process->host));
    }
  }
}

void check_salvaged(const format::Run& run) {
  if (run.pack) return;
  for (const size_t file : files_of(run, format::host_name().view())) {
    if (!format::awaits_salvage(run.process_files[file])) continue;
    throw std::runtime_error(fmt::format(
        "cannot add a killed process's end to {}; make it writable, or make room on its disk",
        run.process_files[file].string()));
  }
}

DraftFile::DraftFile(fs::path path, const format::Readers& readers)
    : path_(std::move(path)),
      draft_(path_.parent_path() / format::draft_name(format::random_token()).c_str()),
      descriptor_(readers.create_file(draft_)) {
  check(descriptor_ < 0 ? errno : 0);
  // A limit on a file's size must fail the write, not end us with the draft left lying.
  std::signal(SIGXFSZ, SIG_IGN);
}

DraftFile::~DraftFile() {
  format::close_file(descriptor_);
  unlink(draft_.c_str());
}

void DraftFile::check(int error) const {
  if (error == 0) return;
  throw std::runtime_error(
      fmt::format("cannot write {}: {}; nothing is lost, choose another place with -o",
                  path_.string(), std::strerror(error)));
}

void DraftFile::write(std::string_view bytes) {
  check(format::write_all(descriptor_, bytes.data(), bytes.size()));
}

const fs::path& DraftFile::finish() {
  check(fsync(descriptor_) != 0 && errno != EINVAL ? errno : 0);
  return draft_;
}

void DraftFile::publish() { check(rename(draft_.c_str(), path_.c_str()) != 0 ? errno : 0); }

void add_names(const format::SymbolTable& names, const fs::path& folder,
               const format::Readers& readers) {
  if (names.empty()) return;
  const std::vector<uint8_t> blocks = names.blocks();
  DraftFile file(format::new_symbol_file(folder), readers);
  file.write({reinterpret_cast<const char*>(blocks.data()), blocks.size()});
  file.finish();
  file.publish();
}

void remove_run(const format::Run& run) {
  if (!run.links_left_out.empty()) {
    fmt::print(stderr, "lagline: {} holds symbolic links, and is kept\n", run.folder.string());
    return;
  }
  const auto is_foreign = [&](const auto& member) {
    return !is_scaffolding(member.first) &&
           !std::ranges::binary_search(run.file_names, member.first);
  };
  if (run.pack && std::ranges::any_of(run.pack->members, is_foreign)) {
    fmt::print(stderr, "lagline: {} holds other files too, and is kept\n", run.folder.string());
    return;
  }
  if (!run.pack) {
    for (const std::string& name : run.file_names) fs::remove(run.folder / name);
    // A process may have begun since the run was read.
    if (!format::open_run(run.folder).file_names.empty()) return;
    for (const fs::path& path : fs::directory_iterator(run.folder)) {
      const std::string name = path.filename();
      if (is_scaffolding(name) ||
          (name.ends_with(".lock") && !fs::is_symlink(path) && fs::is_empty(path)))
        fs::remove(path);
    }
  }
  std::error_code holds_more;
  fs::remove(run.folder, holds_more);
}

}  // namespace lagline::cli

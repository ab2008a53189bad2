// `lagline merge`: gathers what the hosts of one job recorded on their own disks.
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/run_folder.h"
#include "cli/run_transfer.h"
#include "format/layout.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

/// Files only ever grow, so of two copies the longer holds all. Returns false if they differ.
bool copy_into(const fs::path& path, std::string_view bytes, const format::Readers& readers) {
  // A link is no copy: it may lead to the very part that is removed next.
  if (fs::exists(path) && !fs::is_symlink(path)) {
    const format::MappedFile there(path, {}, format::Links::leave_out);
    if (there.text().starts_with(bytes)) return true;
    if (!bytes.starts_with(there.text())) return false;
  }
  DraftFile file(path, readers);
  file.write(bytes);
  file.finish();
  file.publish();
  return true;
}

void merge_part(const SettledRun& part, const fs::path& folder, const format::Readers& readers) {
  for (const std::string& name : part.run.file_names) {
    const std::shared_ptr<const format::MappedFile> file = part.run.map(name);
    // Hosts that each had a `lagline run` before their launcher each have an exit and their
    // reports of hangs: one will do.
    if (copy_into(folder / name, file->text(), readers) || name == format::kCommandFile ||
        format::is_hang_report(name))
      continue;
    if (!name.ends_with(format::kSymbolSuffix)) {
      throw std::runtime_error(fmt::format("{} differs from {}; remove the damaged one",
                                           (part.run.folder / name).string(),
                                           (folder / name).string()));
    }
    copy_into(format::new_symbol_file(folder), file->text(), readers);
  }
  add_names(part.new_names, folder, readers);
}

/// Returns the number of their processes.
size_t merge_parts(const std::vector<SettledRun>& parts, const fs::path& folder,
                   const format::Readers& readers) {
  Progress progress("merging");
  size_t processes = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    progress.show(1.0 * i / parts.size());
    merge_part(parts[i], folder, readers);
    processes += parts[i].run.process_files.size();
  }
  return processes;
}

class MergeCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"PART", &paths_, "Folders or packs that hosts of one job wrote", "", true},
            {"-o,--output", &output_, "The run to make, or to add to", "RUN", true},
            {"--remove", &remove_, "Remove each part once it has been copied"}};
  }

  int execute() override {
    std::vector<SettledRun> parts;
    parts.reserve(paths_.size());
    for (const std::string& path : paths_) parts.push_back(settle_run(path));
    for (const SettledRun& part : parts) check(part, parts[0].run);
    const format::Manifest& manifest = parts[0].run.manifest;
    const format::Readers readers({paths_.begin(), paths_.end()}, output_);
    try {
      readers.prepare_folder(output_);
      if (fs::is_symlink(fs::path(output_) / format::kManifestFile)) {
        throw std::runtime_error(output_ + " holds symbolic links; choose another folder with -o");
      }
      if (join_run_folder(output_, manifest).job != manifest.job) {
        throw std::runtime_error(output_ +
                                 " holds the run of another job; choose another folder with -o");
      }
    } catch (const std::system_error& error) {
      throw std::runtime_error(fmt::format("cannot write {}: {}; choose a writable folder with -o",
                                           output_, error.code().message()));
    }
    const size_t processes = merge_parts(parts, output_, readers);
    for (const SettledRun& part : parts) {
      if (remove_ && fs::exists(part.run.folder) && !fs::equivalent(part.run.folder, output_)) {
        remove_run(part.run);
      }
    }
    fmt::print("{}: merged {} processes\n", output_, processes);
    return 0;
  }

 private:
  void check(const SettledRun& part, const format::Run& first) const {
    const std::string path = part.run.folder;
    if (part.run.manifest.job.empty() || (part.run.pack && part.run.pack->damaged)) {
      throw std::runtime_error(path + " is damaged; copy it again, or report on it alone");
    }
    if (part.run.manifest.job != first.manifest.job) {
      throw std::runtime_error(fmt::format(
          "{} and {} are of different jobs; merge the parts of one", first.folder.string(), path));
    }
    if (!remove_) return;
    check_finished(part);
    check_salvaged(part.run);
  }

  std::vector<std::string> paths_;
  std::string output_;
  bool remove_ = false;
};

const RegisterCommand<MergeCommand> kMergeCommand(
    "merge", "Gather what a job's hosts recorded on their own disks",
    "All hosts may add their parts at once:\n"
    "  srun lagline run -o /tmp/my-run -- ./solver\n"
    "  srun --ntasks-per-node=1 lagline merge /tmp/my-run -o my-run --remove");

}  // namespace
}  // namespace lagline::cli

// `lagline pack`: a finished run as one file.
#include <fmt/format.h>

#include <ctime>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/run_transfer.h"
#include "format/layout.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

void add_member(DraftFile& pack, const std::string& name, std::string_view bytes, unsigned mode) {
  pack.write(format::pack_header(name, bytes.size(), std::time(nullptr), mode));
  pack.write(bytes);
  pack.write(format::pack_padding(bytes.size()));
}

void add_files(DraftFile& pack, const SettledRun& settled, unsigned mode) {
  const format::Run& run = settled.run;
  add_member(pack, format::kManifestFile, run.map(format::kManifestFile)->text(), mode);
  Progress progress("packing");
  for (size_t i = 0; i < run.file_names.size(); ++i) {
    progress.show(1.0 * i / run.file_names.size());
    add_member(pack, run.file_names[i], run.map(run.file_names[i])->text(), mode);
  }
  if (!settled.new_names.empty() || settled.new_names.covered_files() > 0) {
    const std::vector<uint8_t> names = settled.new_names.blocks();
    add_member(pack, format::new_symbol_file("").string(),
               {reinterpret_cast<const char*>(names.data()), names.size()}, mode);
  }
}

/// The folder may be removed next, so the pack must be seen to hold it.
void check_pack(const format::Run& run, const fs::path& path) {
  const format::Run packed = format::open_run(path);
  for (const std::string& name : run.file_names) {
    if (packed.pack->members.contains(name) && packed.map(name)->text() == run.map(name)->text()) {
      continue;
    }
    throw std::runtime_error(
        fmt::format("{} changed while it was packed; try again once the job has ended",
                    (run.folder / name).string()));
  }
}

class PackCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &folder_, "The folder that `lagline run` wrote", "", true},
            {"-o,--output", &output_, "The pack (default: RUN.lagline)", "FILE"},
            {"--remove", &remove_, "Remove the folder once the pack has been checked"}};
  }

  int execute() override {
    const SettledRun settled = settle_run(folder_);
    const format::Run& run = settled.run;
    if (run.pack) throw std::runtime_error(folder_ + " is a pack already; give a run's folder");
    check_finished(settled);
    if (remove_) check_salvaged(run);
    if (output_.empty()) output_ = default_output();
    if (fs::exists(fs::symlink_status(output_))) {
      throw std::runtime_error(output_ + " exists; choose another name with -o, or remove it");
    }

    const format::Readers readers({run.folder}, output_);
    DraftFile pack(output_, readers);
    // Unpacked files get the group of whoever unpacks them, so they cannot be kept to the run's.
    add_files(pack, settled, readers.are_everyone() ? 0644 : 0600);
    pack.write(format::pack_trailer());
    check_pack(run, pack.finish());
    pack.publish();
    if (remove_) remove_run(run);
    fmt::print("{}: {} processes, {}\n", output_, run.process_files.size(),
               views::bytes_text(fs::file_size(output_)));
    return 0;
  }

 private:
  std::string default_output() const {
    fs::path folder = (fs::path(folder_).lexically_normal() / "").parent_path();
    if (folder.filename() == "." || folder.filename() == "..") folder = fs::canonical(folder);
    return folder.string() + ".lagline";
  }

  std::string folder_;
  std::string output_;
  bool remove_ = false;
};

const RegisterCommand<PackCommand> kPackCommand(
    "pack", "Make a finished run one file, which every command reads",
    "Examples:\n"
    "  lagline pack my-run --remove\n"
    "  lagline report my-run.lagline");

}  // namespace
}  // namespace lagline::cli

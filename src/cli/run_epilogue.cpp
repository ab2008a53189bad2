#include "cli/run_epilogue.h"

#include <unistd.h>

#include <thread>

#include "analysis/analyse.h"
#include "cli/load_run.h"
#include "cli/run_folder.h"
#include "format/catalog.h"
#include "format/file_writer.h"
#include "format/layout.h"
#include "report/report.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The recorder has already said if the disk takes no more.
void append_exit(const fs::path& file, const format::Exit& exit) try {
  format::FileWriter writer;
  writer.add(format::Stream::catalog, exit);
  writer.append_to(file);
} catch (const std::system_error&) {
}

/// Opens, and so salvages, the files that our own command wrote on this host. Returns them.
std::vector<fs::path> close_own_files(const format::Run& run, const format::Launcher& launcher,
                                      const Exits& exits) {
  // Every rank does this, so none may open the files of all.
  std::vector<fs::path> own;
  for (const fs::path& file : run.process_files) {
    if (format::local_pid_of_file(file.filename().string()) == 0) continue;
    const std::optional<format::Identity> identity = format::identity_of(format::ProcessFile(file));
    if (!identity || (is_one_of_several(launcher) && identity->launcher_rank != launcher.rank)) {
      continue;
    }
    own.push_back(file);
    const format::Catalog catalog = format::read_catalog(format::open_process(file));
    const bool became_another = catalog.end && catalog.end->ending == format::Ending::exec;
    // In a container, the same number may be another process's.
    const bool same_pids = identity->boot_id == format::boot_identity().view();
    const auto exit = exits.find(identity->pid);
    if (exit != exits.end() && same_pids && !became_another) append_exit(file, exit->second);
  }
  return own;
}

/// Waits until every process has written its end, or has died on this host.
void wait_for_processes(std::vector<fs::path> files, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto has_ended = [](const fs::path& file) {
    const format::Catalog catalog = format::read_catalog(format::open_process(file));
    return catalog.end || !catalog.process || format::is_running(*catalog.process) == false;
  };
  for (auto pause = 5ms; std::erase_if(files, has_ended), !files.empty(); pause += pause / 2) {
    if (std::chrono::steady_clock::now() + pause > deadline) return;
    std::this_thread::sleep_for(pause);
  }
}

void save_missing_names(format::Run& run, std::span<const fs::path> files) {
  format::SymbolTable names = resolve_missing_names(run, files);
  try {
    if (!names.empty()) names.save(format::new_symbol_file(run.folder));
  } catch (const std::system_error&) {
    // `lagline report` finds them again.
  }
  run.symbols.merge(std::move(names));
}

}  // namespace

void finish_run(const fs::path& folder, const format::Launcher& launcher, const Ended& ended,
                Exits exits, bool summary) {
  const format::Exit exit = exit_now(ended.status);
  exits[ended.pid] = exit;
  if (!is_one_of_several(launcher)) append_exit(folder / format::kCommandFile, exit);
  format::Run run = format::open_run(folder);
  const std::vector<fs::path> own = close_own_files(run, launcher, exits);
  format::salvage_forgotten_mappings();

  if (is_one_of_several(launcher) && launcher.rank != 0) {
    // Rank 0 names the code of all who end in time. It has gone if there are names already.
    if (!run.symbols.empty()) save_missing_names(run, own);
    return;
  }
  // After a failure, the launcher is waiting for us in order to end the other ranks.
  wait_for_processes(run.process_files,
                     is_one_of_several(launcher) && ended.status == 0 ? 10'000ms : 300ms);
  run = format::open_run(folder);
  save_missing_names(run, run.process_files);
  if (summary) report::write_summary(analysis::analyse(run, {.read_traces = false}), stderr);
}

}  // namespace lagline::cli

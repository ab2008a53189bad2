// With a `lagline run` for each of thousands of ranks, the shared file system must hear little of
// most: only the first on each host lists the folder, and only the job's first reads all of it.
#include "cli/run_epilogue.h"

#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "analysis/analyse.h"
#include "analysis/job/clocks.h"
#include "cli/load_run.h"
#include "format/catalog.h"
#include "format/file_writer.h"
#include "format/layout.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The observer may have come too late to learn which signal it was, but a parent never does.
void add_signal_to_child(const fs::path& folder, pid_t child, const format::Exit& exit) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (format::local_pid_of_file(file.filename().string()) != child) continue;
    const format::Catalog catalog = format::read_catalog(format::open_process(file));
    const bool became_another = catalog.end && catalog.end->ending == format::Ending::exec;
    // In a container, the same number may be another process's.
    const bool same_pids =
        catalog.process && catalog.process->boot_id == format::boot_identity().view();
    if (same_pids && !became_another && !catalog.exit) format::append_exit(file, exit);
  }
}

void note_obstacle(const fs::path& folder, const std::string& obstacle) try {
  format::FileWriter writer;
  writer.add(format::Stream::catalog, format::Note{obstacle});
  writer.append_to(folder / format::kCommandFile);
} catch (const std::system_error&) {
  // The summary matters more.
}

/// Reads the files until every process has written its end, or has died on this host.
void await_ends(Survey& survey, std::vector<size_t> files, std::chrono::milliseconds patience) {
  files = survey.read(files);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 5ms; !files.empty(); pause += pause / 2) {
    if (std::chrono::steady_clock::now() + pause > deadline) return;
    std::this_thread::sleep_for(pause);
    files = survey.read(files);
  }
}

void save_names(const format::SymbolTable& names, const fs::path& path) try {
  names.save(path);
} catch (const std::system_error&) {
  // `lagline report` finds them again.
}

/// Whether the job's first `lagline run` has gone without waiting for all ranks.
bool is_late(const fs::path& folder, const Job& job) {
  const fs::path path = folder / format::kJobSymbolFile;
  format::SymbolTable names;
  return access(path.c_str(), R_OK) == 0 && names.load(format::ProcessFile(path)) &&
         std::cmp_less(names.covered_files(), job.size);
}

/// The job's first `lagline run` names all code that it can open. Code that the starting host does
/// not use may lie on this host's own disk.
void name_local_code(const fs::path& folder, bool late, std::chrono::milliseconds patience) {
  const format::Run run = format::open_run(folder);
  const std::string here = format::host_name().c_str();
  Survey survey(run);
  if (!late && run.manifest.host != here) {
    constexpr size_t kEnoughFiles = 4;
    std::vector<size_t> files = files_of(run, run.manifest.host);
    files.resize(std::min(files.size(), kEnoughFiles));
    Survey starting_host(run);
    starting_host.read(files);
    survey.skip_modules(starting_host.modules());
  }
  await_ends(survey, files_of(run, here), patience);
  const format::SymbolTable names = survey.resolve();
  if (!names.empty()) save_names(names, format::new_symbol_file(folder));
}

void print_summary(const fs::path& folder, format::SymbolTable names) {
  // More ranks and more names may have come meanwhile.
  format::Run latest = format::open_run(folder);
  latest.symbols.merge(std::move(names));
  analysis::align_clocks(latest);
  views::write_summary(analysis::analyse(latest, {.read_traces = false}), stderr);
}

/// In a job that is being ended, the names come last: the other ranks wait for them.
void conclude_job(const fs::path& folder, std::chrono::milliseconds patience, bool summary,
                  bool is_being_ended) {
  format::Run run = format::open_run(folder);
  Survey survey(run);
  await_ends(survey, files_of(run), patience);
  const format::SymbolTable names = survey.resolve();
  if (summary && is_being_ended) print_summary(folder, names);
  save_names(names, folder / format::kJobSymbolFile);
  if (summary && !is_being_ended) print_summary(folder, names);
}

/// A launcher that is ending its job kills all ranks as soon as one has gone.
void await_conclusion(const fs::path& folder) {
  const fs::path names = folder / format::kJobSymbolFile;
  for (auto pause = 20ms; pause < 1s && access(names.c_str(), F_OK) != 0; pause += pause / 2)
    std::this_thread::sleep_for(pause);
}

}  // namespace

void finish_run(const fs::path& folder, const Job& job, const Ended& ended,
                const std::optional<std::string>& obstacle, bool summary) {
  const format::Exit exit = format::exit_now(ended.status);
  const bool leads = !job.shared || (job.rank >= 0 ? job.rank == 0
                                                   : format::open_run(folder).manifest.host ==
                                                         format::host_name().view());
  if (obstacle) note_obstacle(folder, *obstacle);
  if (leads && job.rank < 0) format::append_exit(folder / format::kCommandFile, exit);
  // A process that exits says so itself.
  if (exit.ending == format::Ending::signal) add_signal_to_child(folder, ended.pid, exit);
  if (job.first_on_host) format::salvage_forgotten_mappings();

  // After a failure, the launcher is waiting for us in order to end the other ranks.
  const bool unhurried = job.shared && ended.status == 0;
  const bool is_being_ended = job.rank >= 0 && ended.was_told_to_end;
  if (leads) return conclude_job(folder, unhurried ? 10'000ms : 300ms, summary, is_being_ended);
  if (is_being_ended) await_conclusion(folder);
  const bool late = is_late(folder, job);
  if (job.first_on_host || late) {
    name_local_code(folder, late, unhurried && !late ? 2'000ms : 0ms);
  }
}

}  // namespace lagline::cli

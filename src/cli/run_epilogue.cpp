// With a `lagline run` for each of thousands of ranks, the shared file system must hear little of
// most: only the first on each host lists the folder, and only the job's first reads all of it.
#include "cli/run_epilogue.h"

#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "analysis/analyse.h"
#include "analysis/clocks.h"
#include "cli/load_run.h"
#include "format/file_writer.h"
#include "format/layout.h"
#include "format/live.h"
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

int32_t local_pid(const fs::path& file) {
  return format::local_pid_of_file(file.filename().string());
}

/// The run's files whose processes have gone from this host and left their live mappings behind.
std::vector<fs::path> abandoned_files(const fs::path& folder) {
  const fs::path example = format::live_path(0).c_str();
  const fs::path wanted = (fs::absolute(folder) / "").parent_path();
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(example.parent_path(), ignored)) try {
      if (!path.filename().string().starts_with("lagline-")) continue;
      const format::MappedFile mapping(path);
      const auto* live = reinterpret_cast<const format::Live*>(mapping.bytes().data());
      if (mapping.bytes().size() < format::Live::bytes(false) || live->magic != format::kLiveMagic)
        continue;
      const fs::path file = format::before({live->file.c_str(), sizeof live->file}, '\0');
      const int32_t pid = local_pid(file);
      if (file.parent_path() == wanted && pid > 0 && kill(pid, 0) != 0) files.push_back(file);
    } catch (const std::system_error&) {
      // It is another user's, or has just gone.
    }
  return files;
}

std::vector<fs::path> files_of_pids(const fs::path& folder, const Exits& exits) {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (exits.contains(local_pid(file))) files.push_back(file);
  }
  return files;
}

/// Opens, and so salvages, those of the files that are ours, and adds how their processes ended.
void close_files(const std::vector<fs::path>& files, const Job& job, const Exits& exits) {
  for (const fs::path& file : files) {
    const std::optional<format::Identity> identity = format::identity_of(format::ProcessFile(file));
    if (!identity) continue;
    const auto exit = exits.find(identity->pid);
    if (exit == exits.end() && job.rank >= 0 && identity->launcher_rank != job.rank) continue;
    const format::Catalog catalog = format::read_catalog(format::open_process(file));
    const bool became_another = catalog.end && catalog.end->ending == format::Ending::exec;
    // In a container, the same number may be another process's.
    const bool same_pids = identity->boot_id == format::boot_identity().view();
    if (exit != exits.end() && same_pids && !became_another) append_exit(file, exit->second);
  }
}

void close_own_files(const fs::path& folder, const Job& job, const Ended& ended,
                     const Exits& exits) {
  if (job.rank < 0) return close_files(files_of_pids(folder, exits), job, exits);
  const std::vector<fs::path> abandoned = abandoned_files(folder);
  close_files(abandoned, job, exits);
  // A process that exits says so itself. One that crashes after its last write has no mapping.
  const auto is_child = [&](const fs::path& file) { return local_pid(file) == ended.pid; };
  if (WIFSIGNALED(ended.status) && std::none_of(abandoned.begin(), abandoned.end(), is_child)) {
    close_files(files_of_pids(folder, exits), job, exits);
  }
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

void conclude_job(const fs::path& folder, std::chrono::milliseconds patience, bool summary) {
  format::Run run = format::open_run(folder);
  Survey survey(run);
  await_ends(survey, files_of(run), patience);
  format::SymbolTable names = survey.resolve();
  save_names(names, folder / format::kJobSymbolFile);
  if (!summary) return;
  // More ranks and more names may have come meanwhile.
  format::Run latest = format::open_run(folder);
  latest.symbols.merge(std::move(names));
  analysis::align_clocks(latest);
  report::write_summary(analysis::analyse(latest, {.read_traces = false}), stderr);
}

}  // namespace

void finish_run(const ClaimedRun& claimed, const Job& job, const Ended& ended, Exits exits,
                bool summary) {
  const fs::path& folder = claimed.folder;
  const format::Exit exit = exit_now(ended.status);
  exits[ended.pid] = exit;
  const bool leads =
      !job.shared ||
      (job.rank >= 0 ? job.rank == 0 : claimed.manifest.host == format::host_name().view());
  if (leads && job.rank < 0) append_exit(folder / format::kCommandFile, exit);
  close_own_files(folder, job, ended, exits);
  if (job.first_on_host) format::salvage_forgotten_mappings();

  // After a failure, the launcher is waiting for us in order to end the other ranks.
  const bool unhurried = job.shared && ended.status == 0;
  if (leads) return conclude_job(folder, unhurried ? 10'000ms : 300ms, summary);
  const bool late = is_late(folder, job);
  if (job.first_on_host || late) {
    name_local_code(folder, late, unhurried && !late ? 2'000ms : 0ms);
  }
}

}  // namespace lagline::cli

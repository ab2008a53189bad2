// A run: the folder, or the pack, that holds the records of one job.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "format/host_clock.h"
#include "format/pack.h"
#include "format/process_file.h"
#include "format/symbol_table.h"

namespace lagline::format {

/// The run's small text file, written by whoever made the folder.
struct Manifest {
  int version = kVersion;
  /// Only processes of this job may join the folder.
  std::string job;
  /// The name of the program that was run, without its arguments.
  std::string program;
  /// When the command was started: the run's second 0.
  int64_t start_unix_ns = 0;
  /// By whose clock. Empty if unknown.
  std::string host = {};
  /// From --label, and the scheduler's name for the job. Empty if there is none.
  std::string label = {};
  std::string job_id = {};
};

struct Run {
  std::filesystem::path folder;
  Links links = Links::follow;
  /// The names of the symbolic links that were left out.
  std::vector<std::string> links_left_out;
  Manifest manifest;
  /// Present if `folder` is a pack.
  std::optional<PackIndex> pack;
  /// The names of all its files but the manifest, sorted.
  std::vector<std::string> file_names;
  /// One for each process that recorded anything, sorted by name. Read them through `open`.
  std::vector<std::filesystem::path> process_files;
  SymbolTable symbols;
  /// How the whole command ended, if `lagline run` stood before it and outlived it.
  std::optional<Exit> exit;
  /// The command's start-up showed that something cannot be seen, as in a static program.
  std::vector<std::string> notes;
  /// Part of the run's own files, not those of its processes, was damaged.
  bool damaged = false;
  /// Set by analysis::align_clocks.
  RunClocks clocks;

  bool has_all_names() const { return !damaged && symbols.covered_files() == process_files.size(); }
  /// One of `file_names`, as it is stored. Throws std::system_error.
  std::shared_ptr<const MappedFile> map(const std::string& name) const;
  /// Opens one of `process_files`, from the folder or the pack, with its instants corrected for its
  /// host's clock. Throws std::runtime_error.
  ProcessFile open(size_t file) const;
};

/// Throws std::runtime_error, naming cause and remedy, unless this is a run, or its pack, that this
/// version can read.
Run open_run(const std::filesystem::path& folder, Links links = Links::follow);

bool is_hang_report(std::string_view name);
/// Whether a file of this name in a run's folder holds records.
bool is_run_file(const std::filesystem::path& name);

/// Whether this is a pack, or a file of a run.
bool holds_records(const std::filesystem::path& path);

/// Opens a process's file. If the process died on this host and left its live mapping, what that
/// holds is read too, and is moved into the file if that can be written.
ProcessFile open_process(const std::filesystem::path& file);

/// Whether the process died on this host, and its end is still in its live mapping alone.
bool awaits_salvage(const std::filesystem::path& file);

/// Writes to a run what its processes on this host left in their live mappings, also for those that
/// have no file yet.
void salvage_run(const std::filesystem::path& folder);

/// Salvages this user's mappings whose jobs were killed and never reported on this host, so that
/// they do not pile up in its memory.
void salvage_forgotten_mappings();

/// The fields of `Process` that say whose file it is.
struct Identity {
  int32_t pid = 0;
  int32_t launcher_rank = -1;
  std::string boot_id;
  uint64_t live_token = 0;
};

/// Unpacks only the first block.
std::optional<Identity> identity_of(const ProcessFile& file);

/// Whether the process runs now. Unknown if it ran on another host.
std::optional<bool> is_running(const Process& process);

/// Whether the `lagline run` before the job's launcher runs now. Unknown if there was none, or it
/// ran on another host.
std::optional<bool> is_supervised(const Manifest& manifest);

std::string text_of(const Manifest& manifest);
/// Reads no other file of the run. Nothing if it is damaged.
std::optional<Manifest> read_manifest(const Run& run);

/// Makes the folder, if need be, and its manifest. Returns the manifest that is then in the folder,
/// which is another's if another came first. Throws std::system_error.
Manifest create_run(const std::filesystem::path& folder, const Manifest& manifest);

/// Makes the run of this manifest's text, or finds it made. A folder whose making was put off may
/// have been taken by another job meanwhile; all who ask then get the same later number. Throws
/// std::system_error.
std::filesystem::path make_run(const std::filesystem::path& folder, std::string_view manifest);

/// A new name for a file of names in the run.
std::filesystem::path new_symbol_file(const std::filesystem::path& folder);

}  // namespace lagline::format

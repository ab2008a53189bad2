// What the commands that move a run's files share.
#pragma once

#include "format/readers.h"
#include "format/run.h"

namespace lagline::cli {

struct SettledRun {
  format::Run run;
  /// The names that the run lacked and this host had.
  format::SymbolTable new_names;
  /// The files of processes that have no end and have not died on this host.
  std::vector<size_t> unended;
};

/// Opens a run, salvages its killed processes on this host, and looks for missing names. Leaves
/// out symbolic links, and says so: one may lead to any file of the user's.
SettledRun settle_run(const std::filesystem::path& path);

/// Throws if the job still runs on this host, or wrote from another a moment ago.
void check_finished(const SettledRun& settled);

/// Throws if the end of a process that was killed on this host could not be stored in its file.
void check_salvaged(const format::Run& run);

/// A file that appears under its name only once it is whole and on the disk.
class DraftFile {
 public:
  /// All methods throw std::runtime_error.
  DraftFile(std::filesystem::path path, const format::Readers& readers);
  ~DraftFile();
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  void write(std::string_view bytes);
  /// Returns where the draft can be read back.
  const std::filesystem::path& finish();
  void publish();

 private:
  void check(int error) const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_;
};

/// Adds a file of names to a run, unless there are none.
void add_names(const format::SymbolTable& names, const std::filesystem::path& folder,
               const format::Readers& readers);

/// Removes the files that `run` lists and the run's own, and then its folder if nothing else is in
/// it. A pack that holds anything else is kept, as is a run with links that were left out.
void remove_run(const format::Run& run);

}  // namespace lagline::cli

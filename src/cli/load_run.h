#pragma once

#include <mutex>
#include <set>
#include <span>

#include "format/run.h"
#include "symbols/resolver.h"

namespace lagline::cli {

/// Opens a run, puts its hosts on one time line, and fills in the names that it lacks, where this
/// host has the very same files. With `read_traces`, the time line is held against every traced
/// message.
format::Run load_run(const std::filesystem::path& folder, bool read_traces = false);

/// Opens a run that stands still, with names for only the code in which its threads stand.
format::Run load_stands(const std::filesystem::path& folder);

/// The indices of all the run's process files, or of those made on one host.
std::vector<size_t> files_of(const format::Run& run, std::optional<std::string_view> host = {});

/// Reads catalogs on all cores, and learns in the one reading who has ended and what needs a name.
/// Opening a file salvages it.
class Survey {
 public:
  explicit Survey(const format::Run& run) : run_(run), resolver_(run.symbols) {}

  /// Returns those whose process has written no end and has not died on this host.
  std::vector<size_t> read(const std::vector<size_t>& files);
  /// Code in these modules is left without names.
  void skip_modules(std::set<std::string> keys) { skipped_ = std::move(keys); }
  const std::set<std::string>& modules() const { return modules_; }

  /// The names that the run lacks. They are marked as covering it if nothing can be missing then.
  format::SymbolTable resolve() const;

 private:
  bool add(size_t file);

  const format::Run& run_;
  std::mutex mutex_;
  symbols::Resolver resolver_;
  std::set<std::string> modules_;
  std::set<std::string> skipped_;
  std::set<size_t> ended_;
};

}  // namespace lagline::cli

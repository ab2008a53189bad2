// Analyses a growing run again and again. Of a long run only the latest part is read.
#pragma once

#include <set>

#include "format/file_tail.h"
#include "format/run.h"
#include "views/views.h"

namespace lagline::cli {

class WatchedRun {
 public:
  /// Without `window_s`, the window follows the number of processes.
  WatchedRun(std::filesystem::path folder, std::optional<double> window_s)
      : folder_(std::move(folder)), window_s_(window_s) {}

  /// Throws std::runtime_error if the folder is no run.
  views::WatchState look();
  /// As of the last look.
  bool has_ended(const analysis::Result& result) const;

 private:
  void catch_up();
  void align_clocks();
  double length_s() const;
  double last_write_s(const format::FileTail& tail) const;
  double clock_correction_s(const format::FileTail& tail) const;
  double window_s() const;
  format::ProcessFile open(size_t file, bool with_timeline = true) const;
  void resolve_names();
  bool shows_new_address(const analysis::Result& result);
  analysis::Result analyse_window();
  void put_on_run_clock(analysis::Result& result);
  void keep_incidents(analysis::Result& result);
  void note_silence(views::WatchState& state) const;

  std::filesystem::path folder_;
  std::optional<double> window_s_;
  format::Run run_;
  std::map<std::filesystem::path, format::FileTail> tails_by_path_;
  /// In the order of the run's files.
  std::vector<format::FileTail*> tails_;
  /// The second of the run at which the window begins.
  double origin_s_ = 0;
  /// The run's length and its hosts when the clocks were last aligned.
  double aligned_s_ = 0;
  size_t aligned_hosts_ = 0;
  bool has_looked_ = false;
  format::SymbolTable names_;
  /// Code that was shown without a name, and has been looked up since.
  std::set<std::string> nameless_;
  std::vector<analysis::Incident> incidents_;
};

}  // namespace lagline::cli

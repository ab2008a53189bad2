// `lagline export`: a run in another tool's format.
#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "cli/analyse_run.h"
#include "cli/command.h"
#include "cli/load_run.h"
#include "cli/progress.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

using views::printable;

constexpr std::string_view kExportFormats[] = {"perfetto", "otf2",   "sqlite",
                                               "csv",      "folded", "pprof"};

/// Reads a list such as "0-3,8".
std::vector<std::pair<int, int>> parse_rank_list(const std::string& text) {
  std::vector<std::pair<int, int>> ranges;
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    auto& [first, last] = ranges.emplace_back(-1, -1);
    at = std::from_chars(at, end, first).ptr;
    if (*at == '-') {
      at = std::from_chars(at + 1, end, last).ptr;
    } else {
      last = first;
    }
    if (first < 0 || last < first || (at < end && *at++ != ',')) {
      throw UsageError(
          fmt::format("--ranks cannot read '{}'; give a list such as 0-3,8", printable(text)));
    }
  }
  return ranges;
}

void warn_if_trace_is_short(const analysis::Result& result) {
  for (const analysis::Source& source : result.sources) {
    if (source.name != "trace" || !source.active || source.reason.empty()) continue;
    fmt::print(stderr, "lagline: the trace is short: {}\n", printable(source.reason));
  }
}

class ExportCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` wrote", "", true},
        {"--format", &format_, "perfetto, otf2, sqlite, csv, folded or pprof", "FORMAT", true},
        {"-o,--output", &output_, "The file, or for otf2 the folder; - for stdout", "PATH", true},
        {"--table", &table_, "For csv: the table to write (default: calls)", "NAME"},
        {"--ranks", &ranks_, "Only these ranks, such as 0-3,8", "LIST"},
        {"--from", &from_s_, "Only events from this second of the run on", "SECONDS"},
        {"--to", &to_s_, "Only events up to this second", "SECONDS"},
        {"--idle-threads", &idle_threads_, "For folded and pprof: also threads that only wait"},
    };
  }

  int execute() override {
    check_usage();
    const views::Selection selection = read_selection();
    const format::Run run = load_run(folder_, /*read_traces=*/true);
    const analysis::Result result = read_result(run);
    check_run(result, selection);
    warn_if_incomplete(result);
    if (is_timeline() || format_ == "sqlite") warn_if_trace_is_short(result);
    Progress progress("writing " + format_);
    write({run, result, selection, [&](double share) { progress.show(share); }, idle_threads_});
    return 0;
  }

 private:
  bool is_timeline() const {
    return format_ == "perfetto" || format_ == "otf2" || table_ == "events";
  }
  bool is_profile() const { return format_ == "folded" || format_ == "pprof"; }
  bool has_window() const { return from_s_ || to_s_; }

  void check_usage() const {
    if (std::count(std::begin(kExportFormats), std::end(kExportFormats), format_) == 0) {
      throw UsageError(fmt::format("unknown format '{}'; choose one of {}", printable(format_),
                                   fmt::join(kExportFormats, ", ")));
    }
    if (!table_.empty() && format_ != "csv") throw UsageError("--table is for csv; leave it out");
    if (output_.empty() || (output_ == "-" && (format_ == "otf2" || format_ == "sqlite"))) {
      throw UsageError(format_ + " needs a path to write to; give one with -o");
    }
    if (has_window() && !is_timeline() && format_ != "sqlite") {
      throw UsageError("--from and --to select events, and this export has totals; leave them out");
    }
    if (!ranks_.empty() && is_profile()) {
      throw UsageError(format_ + " stacks are summed over all ranks; leave --ranks out");
    }
    if (idle_threads_ && !is_profile()) {
      throw UsageError("--idle-threads is for folded and pprof; leave it out");
    }
  }

  views::Selection read_selection() const {
    constexpr double kLongestRunS = 1e9;
    const double from_s = from_s_.value_or(0);
    const double to_s = std::min(to_s_.value_or(kLongestRunS), kLongestRunS);
    if (!(from_s >= 0 && from_s < to_s)) {
      throw UsageError("--from and --to leave no time; give seconds with 0 <= from < to");
    }
    return {parse_rank_list(ranks_), std::llround(1e9 * from_s), std::llround(1e9 * to_s)};
  }

  analysis::Result read_result(const format::Run& run) const {
    const bool wants_waits = format_ == "sqlite" || table_.starts_with("wait_");
    return analyse_with_progress(run, {.read_traces = wants_waits || table_ == "run"});
  }

  void check_run(const analysis::Result& result, const views::Selection& selection) const {
    if ((is_timeline() || has_window()) && result.ranks.empty()) {
      throw std::runtime_error("the run has no events to export; `lagline report` says why");
    }
    if (format_ == "pprof" && result.samples.samples == 0) {
      throw std::runtime_error("the run has no samples to export; `lagline report` says why");
    }
    const bool samples_suffice = format_ == "perfetto" && result.samples.has_stacks;
    if ((is_timeline() || has_window()) && !result.traced && !samples_suffice) {
      throw std::runtime_error(
          "this export needs every event, and the run has no trace; record it again with "
          "`lagline run --trace`");
    }
    const auto selected = [&](const analysis::Rank& rank) { return selection.has(rank.rank); };
    if (!ranks_.empty() && std::none_of(result.ranks.begin(), result.ranks.end(), selected)) {
      throw std::runtime_error(fmt::format(
          "the run has none of the ranks {}; `lagline report` lists its ranks", ranks_));
    }
    if (from_s_.value_or(0) > result.wall_s) {
      throw std::runtime_error(fmt::format("the run ends after {}; give an earlier --from",
                                           views::seconds_text(result.wall_s)));
    }
  }

  void write(const views::Export& job) const {
    if (format_ == "otf2") return write_archive(job);
    views::OutputFile file(output_, {folder_});
    if (format_ == "perfetto") views::write_perfetto(job, file.get());
    if (format_ == "sqlite") views::write_sqlite(job, file.draft());
    if (format_ == "folded") views::write_folded(job, file.get());
    if (format_ == "pprof") views::write_pprof(job, file.get());
    try {
      if (format_ == "csv") views::write_csv(job, table_.empty() ? "calls" : table_, file.get());
    } catch (const std::invalid_argument& error) {
      throw UsageError(error.what());
    }
    file.finish();
  }

  void write_archive([[maybe_unused]] const views::Export& job) const {
#ifdef LAGLINE_HAS_OTF2
    namespace fs = std::filesystem;
    if (fs::exists(output_) && !(fs::is_directory(output_) && fs::is_empty(output_))) {
      throw std::runtime_error(
          fmt::format("{} exists already; remove it or name a new folder", printable(output_)));
    }
    try {
      format::Readers({folder_}, output_).prepare_folder(output_);
    } catch (const std::system_error& error) {
      throw std::runtime_error(fmt::format("cannot write {}: {}; choose another place",
                                           printable(output_), error.code().message()));
    }
    views::write_otf2(job, output_);
#else
    throw std::runtime_error(
        "this build has no OTF2 export; install libopen-trace-format2-dev and build again");
#endif
  }

  std::string folder_;
  std::string format_;
  std::string output_;
  std::string table_;
  std::string ranks_;
  std::optional<double> from_s_;
  std::optional<double> to_s_;
  bool idle_threads_ = false;
};

const RegisterCommand<ExportCommand> export_command(
    "export", "Write a run for Perfetto, OTF2 viewers, SQL or flame graphs",
    "otf2 needs a run that was recorded with --trace. Without that, perfetto has only samples.\n\n"
    "Examples:\n"
    "  lagline export my-run --format perfetto -o run.pftrace --from 2 --to 5\n"
    "  lagline export my-run --format sqlite -o run.db\n"
    "  lagline export my-run --format csv --table incidents -o -");

}  // namespace
}  // namespace lagline::cli

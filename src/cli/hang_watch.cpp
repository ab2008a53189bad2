#include "cli/hang_watch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "analysis/analyse.h"
#include "analysis/job/clocks.h"
#include "cli/job_pulse.h"
#include "cli/load_run.h"
#include "cli/process_tree.h"
#include "format/hang_records.h"
#include "format/layout.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

namespace fs = std::filesystem;

/// Tells every `lagline run` of the job to end its part. The launch's key follows, and the run's
/// start, since a later launch may have the same key and the same folder.
constexpr char kAbortPrefix[] = ".lagline-abort-";

void sleep_s(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// Rank 0 may be the one that has died, so a few stand in for it. Negative for all others.
double turn_delay_s(const Job& job) {
  return job.rank <= 0 ? 0 : job.rank == 1 ? 1.5 : job.rank == job.size - 1 ? 3 : -1;
}

/// Where they stand is all in the processes' catalogs.
analysis::Result analyse_stands(const fs::path& folder) {
  format::Run run = load_stands(folder);
  analysis::Options options{.read_traces = false};
  options.open_process = [&](size_t file) {
    format::ProcessFile opened = run.open(file);
    opened.keep_catalog_alone();
    return opened;
  };
  analysis::Result result = analysis::analyse(run, options);
  // A host whose clock is behind looks like one that has stopped writing. Aligning them is slow.
  const auto seems_silent = [&](const analysis::Rank& rank) {
    return rank.is_unended() &&
           rank.start_s + rank.wall_s < result.wall_s - format::kLongestSilenceS;
  };
  if (std::ranges::none_of(result.ranks, seems_silent)) return result;
  analysis::align_clocks(run);
  return analysis::analyse(run, options);
}

class Watcher {
 public:
  Watcher(HangWishes wishes, const Job& job, int64_t start_unix_ns, fs::path folder, pid_t command,
          HangWatch::State& state)
      : wishes_(wishes),
        limit_s_(std::max(wishes.after_s, format::kLeastStandstillMs / 1000.0)),
        delay_s_(turn_delay_s(job)),
        folder_(std::move(folder)),
        abort_file_(folder_ /
                    fmt::format("{}{}-{}", kAbortPrefix, job.short_name(), start_unix_ns)),
        command_(command),
        state_(state),
        pulses_(folder_) {}

  [[noreturn]] void run() {
    // Few ask often, since thousands may share one file server.
    const double abort_period_s = std::clamp(limit_s_ / 20, 0.5, 10.0);
    for (double due_s = 0;;) {
      if (delay_s_ >= 0 && due_s <= 0) due_s = look_or_rest_s();
      const double rest_s = !wishes_.aborts ? due_s
                            : delay_s_ < 0  ? abort_period_s
                                            : std::min(due_s, abort_period_s);
      if (wishes_.aborts && is_told_to_abort()) abort();
      sleep_s(rest_s);
      due_s -= rest_s;
    }
  }

 private:
  bool is_told_to_abort() const {
    const int file = format::open_file(abort_file_.c_str(), O_RDONLY);
    format::close_file(file);
    return file >= 0;
  }

  double look_or_rest_s() try { return look(); } catch (const std::exception&) {
    // As when the file system is away for a while.
    return limit_s_;
  }

  /// Returns the time until the next look.
  double look() {
    constexpr double kShortestRestS = 0.3;
    const double still_s = pulses_.standstill_s(limit_s_ + delay_s_);
    if (is_hung_ && still_s < limit_s_) {
      if (!report_.empty()) say("the job is making progress again");
      is_hung_ = false;
      report_.clear();
      ++hangs_;
    }
    if (still_s < limit_s_) next_analysis_s_ = 0;
    if (still_s < limit_s_ + delay_s_)
      return std::max(limit_s_ + delay_s_ - still_s, kShortestRestS);
    const double rest_s = std::clamp(limit_s_ / 10, 1.0, 30.0);
    if (still_s < next_analysis_s_ || (is_hung_ && (!wishes_.aborts || report_.empty())))
      return rest_s;
    if (!is_hung_ && fs::exists(next_report())) {
      is_hung_ = true;
      return rest_s;
    }
    const analysis::Result result = analyse_stands(folder_);
    const std::optional<analysis::Hang>& hang = result.standstill.hang;
    const bool hangs = hang && hang->goes_on;
    // What was at work a moment ago keeps the job alive for a whole limit.
    next_analysis_s_ = still_s + (hangs ? std::max(rest_s, limit_s_ - 1 - hang->idle_s)
                                        : std::min(still_s / 2, limit_s_));
    if (!hangs) return rest_s;
    const bool may_abort = hang->objection.empty() && hang->idle_s + 1 >= limit_s_;
    if (!std::exchange(is_hung_, true)) {
      report(result);
      if (wishes_.aborts && !hang->objection.empty())
        say("the job is not ended: " + hang->objection);
    }
    if (!wishes_.aborts || !may_abort || report_.empty() || !pulses_.goes_on_standing(limit_s_))
      return rest_s;
    say(fmt::format("ending the job, with status {}", kHangStatus));
    format::close_file(format::open_file(abort_file_.c_str(), O_WRONLY | O_CREAT));
    abort();
  }

  fs::path next_report() const {
    return folder_ / fmt::format("{}{}.txt", format::kHangPrefix, hangs_ + 1);
  }

  /// Of several that watch the job, the one that makes the file reports.
  void report(const analysis::Result& result) {
    std::FILE* file = std::fopen(next_report().c_str(), "wx");
    if (file == nullptr && errno == EEXIST) return;
    report_ = next_report();
    views::write_hang_report(result, stderr);
    if (file == nullptr) return;
    views::write_hang_report(result, file);
    std::fclose(file);
  }

  void say(const std::string& text) const {
    if (report_.empty()) return;
    std::fprintf(stderr, "lagline: %s\n", text.c_str());
    if (std::FILE* file = std::fopen(report_.c_str(), "a")) {
      std::fprintf(file, "lagline: %s\n", text.c_str());
      std::fclose(file);
    }
  }

  [[noreturn]] void abort() const {
    state_.is_aborting = true;
    end_process_tree(command_);
    state_.has_aborted = true;
    _exit(0);
  }

  const HangWishes wishes_;
  const double limit_s_;
  const double delay_s_;
  const fs::path folder_;
  const fs::path abort_file_;
  const pid_t command_;
  HangWatch::State& state_;
  JobPulseReader pulses_;
  int hangs_ = 0;
  bool is_hung_ = false;
  /// The length of this standstill from which it is worth another analysis.
  double next_analysis_s_ = 0;
  /// Of this hang, if it was this watcher that wrote it.
  fs::path report_;
};

}  // namespace

void HangWatch::start(pid_t command, std::function<fs::path()> find_folder) {
  if (wishes_.after_s <= 0 || (turn_delay_s(job_) < 0 && !wishes_.aborts)) return;
  void* memory =
      mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  state_ = new (memory) State{};
  // Never joined. The watcher dies with this thread.
  std::thread([wishes = wishes_, job = job_, state = state_, command,
               find_folder = std::move(find_folder)] {
    sleep_s(std::max(wishes.after_s, format::kLeastStandstillMs / 1000.0));
    const pid_t watcher = fork();
    if (watcher > 0) waitpid(watcher, nullptr, 0);
    if (watcher != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "hang-watch");
    state->watcher = getpid();
    while (!state->is_over) {
      try {
        const fs::path folder = find_folder();
        Watcher(wishes, job, format::read_manifest({.folder = folder}).value().start_unix_ns,
                folder, command, *state)
            .run();
      } catch (const std::exception&) {
        // Its folder is not there yet.
        sleep_s(wishes.after_s);
      }
    }
    _exit(0);
  }).detach();
}

bool HangWatch::finish() const {
  constexpr double kLongestAbortS = 20, kPauseS = 0.02;
  if (state_ == nullptr) return false;
  state_->is_over = true;
  for (double waited_s = 0;
       state_->is_aborting && !state_->has_aborted && waited_s < kLongestAbortS;
       waited_s += kPauseS) {
    sleep_s(kPauseS);
  }
  if (const pid_t watcher = state_->watcher; watcher > 0 && !state_->has_aborted)
    kill(watcher, SIGKILL);
  return state_->is_aborting;
}

}  // namespace lagline::cli

// lagline run: records a command.
#include <fmt/format.h>
#include <sys/wait.h>

#include <deque>
#include <sstream>

#include "cli/cpu_event_names.h"
#include "cli/guest_environment.h"
#include "cli/hang_watch.h"
#include "cli/observation.h"
#include "cli/presence.h"
#include "cli/program_file.h"
#include "cli/run_epilogue.h"
#include "cli/run_folder.h"
#include "cli/spelling.h"
#include "cli/supervisor.h"
#include "format/layout.h"
#include "format/manifest.h"

namespace lagline::cli {
namespace {

uint64_t parse_size(const std::string& text) {
  std::istringstream in(text);
  double amount = 0;
  std::string unit;
  std::string rest;
  const bool has_number = static_cast<bool>(in >> amount);
  in >> unit >> rest;
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter));
  double factor = 1;
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
    if (has_number && matches && rest.empty() && amount * factor >= 1 && amount * factor < 1e18) {
      return static_cast<uint64_t>(amount * factor);
    }
    factor *= 1024;
  }
  throw UsageError(fmt::format("--max-size: '{}' is not a size; write it like 500M or 2G", text));
}

/// `lagline run` is no shell, but is typed at one.
const char* missing_command_text(const std::string& word) {
  if (word.find('=') < word.find_first_of("/ ")) {
    return "no such command; set the variable before `lagline run`, or write `env` before it";
  }
  if (word.find(' ') != std::string::npos) {
    return "no such command; drop the quotes around it, or write `sh -c` before them";
  }
  return "no such command; check its spelling and PATH";
}

class RunCommand : public Command {
 public:
  RunCommand() {
    for (const auto& make : extensions_of<RunExtension>()) probes_.push_back({make()});
  }

  std::vector<Argument> arguments() override {
    std::vector<Argument> all = {
        {"-o,--output", &output_, "The run's folder; %j is the job's id (default: lagline-*)",
         "RUN"},
        {"--label", &label_, "A note by which to know the run again", "TEXT"},
        {"--keep-args", &keep_arguments_, "Keep the program's arguments, which can hold secrets"},
        {"--trace", &trace_, "Also keep every event, for timelines"},
        {"--max-size", &max_size_, "Stop a rank's trace at this size, as in 500M", "SIZE"},
        {"--counters", &counters_, "Counters to read, separated by commas", "LIST"},
        {"--only", &only_, "Record only programs named like this", "PATTERN"},
        {"--skip", &skip_, "Leave programs named like this alone", "PATTERN"},
        {"--hang-after", &hang_after_s_,
         "Report a job that makes no progress for so long (default: 300; 0 for never)", "SECONDS"},
        {"--on-hang", &on_hang_, "report (the default), or abort to end the job too", "ACTION"},
        {"-q,--quiet", &quiet_, "Print no summary"}};
    for (Probe& probe : probes_) {
      for (Argument& argument : probe.extension->arguments()) all.push_back(std::move(argument));
    }
    for (Probe& probe : probes_) {
      const std::string source = probe.extension->source();
      all.push_back({"--no-" + source, &probe.off, "Leave the " + source + " probe off"});
    }
    return all;
  }

  std::vector<std::string>* trailing_words() override { return &launch_.command; }

  int execute() override {
    if (launch_.command.empty()) {
      throw UsageError("no command to run; write it last, as in `lagline run -- ./solver`");
    }
    if (!find_program(launch_.command[0])) return refuse_missing_program();
    const HangWishes hang_wishes = read_hang_wishes();
    check_label();
    prepare_launch();

    Supervisor supervisor;
    Job job = find_job(launch_.command);
    job.label = label_;
    const ClaimedRun claimed = claim_or_run_unrecorded(supervisor, job);
    std::optional<RunPresence> presence;
    if (claimed.exists) presence.emplace(claimed.folder, job.first_on_host);

    HangWatch hangs(hang_wishes, job);
    const Ended ended = supervisor.run(launch_.command, launch_.environment, [&](pid_t command) {
      if (presence) presence->keep_fresh();
      hangs.start(command, [&] { return observation_->folder(); });
    });
    const bool was_aborted = hangs.finish();
    observation_->release();
    const auto finish = [&] {
      const std::filesystem::path made = observation_->settle();
      finish_run(claimed.exists ? claimed.folder : made.filename(), job, ended, obstacle_, !quiet_);
    };
    // The job holds its nodes meanwhile.
    constexpr std::chrono::seconds kLongestEpilogue(60);
    const auto is_late = [&] {
      if (!ended.was_told_to_end || job.rank < 0 || quiet_) return;
      job.warn(fmt::format("if the launcher cuts the summary off, see `lagline report {}`",
                           claimed.folder.string()));
    };
    if (!supervisor.run_isolated(finish, kLongestEpilogue, is_late)) {
      job.warn(fmt::format("no summary now; see `lagline report {}`", claimed.folder.string()));
    }
    if (presence) presence->leave();
    Supervisor::end_like(was_aborted ? Ended{.status = W_EXITCODE(kHangStatus, 0)} : ended);
  }

 private:
  struct Probe {
    std::unique_ptr<RunExtension> extension;
    bool off = false;
  };

  HangWishes read_hang_wishes() const {
    constexpr double kYearS = 3.2e7;
    HangWishes wishes{.aborts = on_hang_ == "abort"};
    wishes.after_s = hang_after_s_.value_or(wishes.after_s);
    if (!(wishes.after_s >= 0 && wishes.after_s <= kYearS)) {
      throw UsageError("--hang-after is out of range; give seconds up to a year's, or 0 for never");
    }
    if (!wishes.aborts && on_hang_ != "report") {
      throw UsageError(
          fmt::format("--on-hang: '{}' is no action; write report or abort", on_hang_));
    }
    if (wishes.aborts && wishes.after_s == 0) {
      throw UsageError("--on-hang abort never acts with --hang-after 0; drop one of them");
    }
    return wishes;
  }

  void check_label() const {
    if (label_.size() > format::kLongestLabel || label_.find_first_of("\n\r\t") != label_.npos) {
      throw UsageError(fmt::format("--label takes one line of up to {} bytes, without tabs",
                                   format::kLongestLabel));
    }
  }

  /// The exit statuses are a shell's.
  int refuse_missing_program() const {
    const std::string& word = launch_.command[0];
    std::error_code ignored;
    const bool exists = std::filesystem::exists(word, ignored);
    const bool is_path = word.find('/') != std::string::npos;
    std::fprintf(stderr, "lagline: cannot run %s: %s\n", word.c_str(),
                 !exists   ? missing_command_text(word)
                 : is_path ? "it is not an executable file; check its permissions"
                           : "it is not on PATH; write ./ before a program in this folder");
    return exists && is_path ? 126 : 127;
  }

  /// The usage was right, so whatever fails here, the job starts.
  ClaimedRun claim_or_run_unrecorded(const Supervisor& supervisor, const Job& job) {
    const std::string wanted = job.fill_in(output_);
    try {
      if (guest_failure_) std::rethrow_exception(guest_failure_);
      preload_guest(launch_);
      const std::string program = studied_program(launch_.command);
      const auto program_file = find_program(program).value_or("");
      if (uses_musl(program_file)) {
        throw std::runtime_error(program + " uses musl, and Lagline needs glibc");
      }
      ClaimedRun claimed = claim_run_folder(wanted, std::filesystem::path(program).filename(), job);
      if (!claimed.notice.empty()) std::fprintf(stderr, "lagline: %s\n", claimed.notice.c_str());
      for (const std::string& failure : probe_failures_) job.warn(failure);
      if (job.rank <= 0) obstacle_ = injection_obstacle(program_file);
      announce_run(launch_, claimed.folder, claimed.manifest);
      observation_.emplace(launch_);
      return claimed;
    } catch (const std::exception& problem) {
      std::error_code absent;
      const bool holds_run =
          !wanted.empty() && std::filesystem::exists(wanted + "/" + format::kManifestFile, absent);
      job.warn(fmt::format("{}; the program runs unrecorded{}", problem.what(),
                           holds_run ? ", and " + wanted + " is not its run" : ""));
      supervisor.replace_with(launch_.command, current_environment());
    }
  }

  void prepare_probe(RunExtension& probe) {
    const std::map<std::string, std::string> before = launch_.environment;
    try {
      probe.prepare(launch_);
    } catch (const UsageError&) {
      throw;
    } catch (const UnusableFile&) {
      throw;
    } catch (const std::exception& problem) {
      launch_.environment = before;
      launch_.disabled.push_back(probe.source());
      probe_failures_.push_back(
          fmt::format("{}; the {} probe is left off", problem.what(), probe.source()));
    }
  }

  /// Throws only for wrong usage, which is refused even where nothing could be recorded.
  void prepare_launch() {
    try {
      launch_.guest = guest_library();
    } catch (const std::exception&) {
      guest_failure_ = std::current_exception();
    }
    launch_.environment = current_environment();
    for (const std::string& list : counters_) {
      std::istringstream names(list);
      for (std::string name; std::getline(names >> std::ws, name, ',');) {
        name.erase(name.find_last_not_of(' ') + 1);
        if (!name.empty()) launch_.counters.push_back(name);
      }
    }
    for (const Probe& probe : probes_) {
      if (probe.off) launch_.disabled.push_back(probe.extension->source());
    }
    for (const Probe& probe : probes_) {
      probe.off ? probe.extension->check_off() : prepare_probe(*probe.extension);
    }
    if (!launch_.counters.empty()) {
      const std::string& name = launch_.counters.front();
      throw UsageError(
          fmt::format("no probe here can count '{}'; {}`lagline doctor --cpu-counters` or "
                      "--gpu-counters lists the names",
                      name, did_you_mean(name, common_cpu_event_names())));
    }

    if (keep_arguments_) launch_.environment[format::kKeepArgumentsVariable] = "1";
    if (trace_) launch_.environment[format::kTraceVariable] = "1";
    if (!max_size_.empty()) {
      launch_.environment[format::kMaxSizeVariable] = std::to_string(parse_size(max_size_));
    }
    add_to_list(format::kDisableVariable, launch_.disabled);
    for (const auto* patterns : {&only_, &skip_}) {
      for (const std::string& pattern : *patterns) {
        if (pattern.find('/') == std::string::npos) continue;
        throw UsageError(fmt::format("'{}' is a path; give the program's name alone", pattern));
      }
    }
    add_to_list(format::kOnlyVariable, only_);
    add_to_list(format::kSkipVariable, skip_);
  }

  void add_to_list(const char* variable, const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      std::string& list = launch_.environment[variable];
      list += (list.empty() ? "" : ",") + entry;
    }
  }

  std::string output_;
  std::string label_;
  bool keep_arguments_ = false;
  bool trace_ = false;
  bool quiet_ = false;
  std::optional<double> hang_after_s_;
  std::string on_hang_ = "report";
  std::string max_size_;
  std::vector<std::string> counters_;
  std::vector<std::string> only_;
  std::vector<std::string> skip_;
  std::deque<Probe> probes_;
  Launch launch_;
  /// Why the program's calls will not be seen, if they will not.
  std::optional<std::string> obstacle_;
  std::optional<Observation> observation_;
  std::exception_ptr guest_failure_;
  std::vector<std::string> probe_failures_;
};

const RegisterCommand<RunCommand> kRunCommand(
    "run", "Record a command, and say why it was slow",
    "Give the command after the options. Lagline goes before the launcher or after it:\n"
    "  lagline run -- mpirun -n 4 ./solver input\n"
    "  srun lagline run -o my-run -- ./solver input");

}  // namespace
}  // namespace lagline::cli

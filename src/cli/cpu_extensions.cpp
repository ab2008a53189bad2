// The parts of `lagline run` and `lagline doctor` for sampling and for the CPU's counters.
#include <fmt/format.h>

#include <algorithm>

#include "cli/counter_trial.h"
#include "cli/cpu_event_names.h"
#include "cli/extensions.h"
#include "format/cpu_events.h"
#include "format/perf_events.h"
#include "format/sample_records.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

class SamplingRunExtension : public RunExtension {
 public:
  std::string source() const override { return "sampling"; }

  std::vector<Argument> arguments() override {
    return {{"--sample-rate", &rate_,
             fmt::format("Samples a second for hot functions (default: {})",
                         format::kDefaultSampleRate),
             "HZ"}};
  }

  void prepare(Launch& launch) override {
    if (!rate_) return;
    if (*rate_ < 1 || *rate_ > format::kHighestSampleRate) {
      throw UsageError(fmt::format("--sample-rate takes 1 to {}; for none, use --no-sampling",
                                   format::kHighestSampleRate));
    }
    launch.environment[format::kSampleRateVariable] = std::to_string(*rate_);
  }

  void check_off() const override {
    if (rate_) throw UsageError("--sample-rate and --no-sampling exclude each other; drop one");
  }

 private:
  std::optional<long> rate_;
};

class CounterRunExtension : public RunExtension {
 public:
  std::string source() const override { return "cpu-counters"; }

  void prepare(Launch& launch) override {
    launch.environment.erase(format::kCpuCountersVariable);
    std::vector<std::string> taken;
    std::erase_if(launch.counters, [&](const std::string& name) {
      if (std::ranges::count(taken, name) > 0) return true;
      const std::optional<format::CounterEvent> event = find_cpu_event(name);
      if (!event) return false;
      taken.push_back(name);
      launch.environment[format::kCpuCountersVariable] += format::counter_entry(*event).view();
      return true;
    });
    if (taken.size() > format::kMaxCpuCounters) {
      throw UsageError(fmt::format("name at most {} CPU counters", format::kMaxCpuCounters));
    }
  }
};

class CounterDoctor : public DoctorExtension {
 public:
  std::vector<Argument> arguments() override {
    return {{"--cpu-counters", &list_, "List the names that --counters takes for the CPU"}};
  }

  bool print_listing() override {
    if (!list_) return false;
    views::TextWriter out(stdout);
    out.paragraph(fmt::format("{}", fmt::join(common_cpu_event_names(), ", ")), 0);
    out.blank_line();
    out.paragraph(
        "Also perf's cache events (LLC-load-misses) and raw events (r01c2), and with libpfm4 "
        "installed its names (INST_RETIRED:ANY_P). Add :k or :uk to count in the kernel.",
        0);
    return true;
  }

  /// Where nothing can be counted, the line `pmu` says why.
  std::vector<Diagnosis> diagnose() override {
    format::CounterEvent witness[4];
    format::choose_pmu_events(witness);
    format::fit_witness_events(witness, format::own_cpu_kind());
    if (!count_in_trial(witness[1])) return {};
    std::vector<std::string> right, absent, faults;
    for (const std::string& name : tried_event_names()) {
      const format::CounterEvent event =
          name == format::kLoadsFromMemory  ? witness[2]
          : name == format::kStallsOnMemory ? witness[3]
                                            : find_cpu_event(name).value_or(format::CounterEvent{});
      // Other work on the host can spoil one try.
      constexpr int kTries = 5;
      std::optional<TrialCounts> counts;
      std::string fault;
      for (int tried = 0; tried < kTries && (!counts || !fault.empty()); ++tried) {
        const std::optional<TrialCounts> cycles = count_in_trial(witness[1]);
        counts = cycles ? count_in_trial(event) : std::nullopt;
        fault = cycles && counts ? fault_in(name, *counts, *cycles) : "";
      }
      (!counts ? absent : fault.empty() ? right : faults).push_back(fault.empty() ? name : fault);
    }
    if (!faults.empty()) {
      return {{"cpu-counters", false, fmt::format("{}", fmt::join(faults, "; ")),
               "do not trust these here; --no-cpu-counters keeps them out of the causes"}};
    }
    return {{"cpu-counters", true,
             fmt::format("right on loops of known counts: {}{}{}", fmt::join(right, ", "),
                         absent.empty() ? "" : "; not counted here: ", fmt::join(absent, ", "))}};
  }

 private:
  bool list_ = false;
};

const RegisterExtension<RunExtension, SamplingRunExtension> kSamplingRunExtension;
const RegisterExtension<RunExtension, CounterRunExtension> kCounterRunExtension;
const RegisterExtension<DoctorExtension, CounterDoctor> kCounterDoctor;

}  // namespace
}  // namespace lagline::cli

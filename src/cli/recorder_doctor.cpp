// The doctor's lines on the recorder and its witnesses. It has the injected library record one idle
// process and reads what that says of itself, so the answers are those that a job would get.
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/extensions.h"
#include "format/catalog.h"
#include "format/layout.h"
#include "format/run.h"

namespace lagline::cli {
namespace {

struct WitnessText {
  const char* source;
  const char* purpose;
  const char* remedy;
};

constexpr WitnessText kWitnessTexts[] = {
    {"switches", "the time of every context switch, for the causes preempted and blocked",
     "have kernel.perf_event_paranoid set to 2 or less; in a container, allow perf_event_open"},
    {"speed-probe", "the core's speed, for the cause slow-core", "unset LAGLINE_DISABLE"},
    {"sampling", "the function that is running, for hot functions and an incident's place",
     "have kernel.perf_event_paranoid set to 2 or less; in a container, allow perf_event_open"},
    {"pmu", "instructions, cycles, cache misses and stalls, for finer classes and the cause memory",
     ""},
    {"page-faults", "page faults per thread", "mount /proc"},
    {"steal", "time taken by a hypervisor", "mount /proc"},
    {"throttling", "time lost to a cgroup's CPU quota", "mount /sys/fs/cgroup"},
    {"salvage", "the counts of a job that is killed with its observer, kept in /dev/shm",
     "give /dev/shm 10 MB, and 4 MB for each rank (20 MB with --trace)"}};

/// Empty if the library wrote nothing.
format::Catalog record_idle_process(const std::filesystem::path& guest) {
  std::string folder = std::filesystem::temp_directory_path() / "lagline-doctor-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + folder);
  }
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    setenv(format::kRunVariable, folder.c_str(), 1);
    const format::Manifest manifest{.job = folder, .program = "doctor"};
    setenv(format::kManifestVariable, format::text_of(manifest).c_str(), 1);
    setenv(format::kOnlyVariable, "*", 1);
    unsetenv(format::kSkipVariable);
    void* library = dlopen(guest.c_str(), RTLD_NOW);
    void* check = library != nullptr ? dlsym(library, "lagline_check_recorder") : nullptr;
    if (check != nullptr) reinterpret_cast<void (*)()>(check)();
    if (check == nullptr) std::fprintf(stderr, "lagline: %s\n", dlerror());
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
  format::Catalog catalog;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != format::kProcessSuffix) continue;
    catalog = format::read_catalog(format::open_process(entry.path()));
  }
  std::filesystem::remove_all(folder);
  return catalog;
}

class RecorderDoctor : public DoctorExtension {
 public:
  std::vector<Diagnosis> diagnose() override {
    std::filesystem::path guest;
    format::Catalog catalog;
    try {
      guest = guest_library();
      catalog = record_idle_process(guest);
    } catch (const std::exception& error) {
      return {{"recorder", false, error.what()}};
    }
    if (!catalog.process || !catalog.end) {
      return {{"recorder", false, fmt::format("{} did not record a trial process", guest.string()),
               "check that TMPDIR and /dev/shm are writable, and that lagline-observer beside it "
               "runs"}};
    }

    const bool has_timer = catalog.process->clock != "monotonic";
    std::vector<Diagnosis> diagnoses = {
        {"recorder", true, guest.string()},
        {"cpu-timer", has_timer,
         has_timer
             ? fmt::format("calls are timed by the CPU's own timer ({})", catalog.process->clock)
             : "the kernel does not trust the CPU's timer, or it is switched off; calls are "
               "timed by the monotonic clock, at a higher cost"}};
    for (const WitnessText& text : kWitnessTexts) {
      const format::Source& source = catalog.sources[text.source];
      const bool whole = source.active && source.reason.empty();
      diagnoses.push_back(
          {text.source, whole, std::string(whole ? text.purpose : source.reason),
           whole || source.reason == format::kMemoryGoesWithJob ? "" : text.remedy});
    }
    return diagnoses;
  }
};

const RegisterExtension<DoctorExtension, RecorderDoctor> kRecorderDoctor;

}  // namespace
}  // namespace lagline::cli

#include "recorder/process_counters.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>

#include "recorder/helper_file.h"
#include "recorder/own_threads.h"
#include "recorder/proc_files.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"

namespace lagline::recorder {
namespace {

constexpr char kNoOwnDescriptors[] = "the recorder could not get descriptors of its own";

}  // namespace

const char* ProcessCounters::open(const format::CounterEvent& event, Opened& opened) {
  if (event.type == format::CounterEvent::kNoType) return "this CPU has no event for it";
  if (event.model != 0 && event.model != format::cpu_model()) {
    return "its name was looked up on another kind of CPU; put `lagline run` after the launcher";
  }
  if (!has_own_descriptors()) return kNoOwnDescriptors;
  const char* problem = nullptr;
  for_each_number_in("/proc/self/task", [&](int32_t tid) {
    if (is_own_thread(tid)) return true;
    const bool has_room = opened.count < kMostEarlyThreads;
    const int descriptor = has_room ? open_counter(event, tid, Counted::thread_and_later_ones) : -1;
    if (descriptor >= 0) opened.descriptors[opened.count++] = descriptor;
    if (descriptor < 0 && (!has_room || errno != ESRCH)) {
      problem = counter_problem(event, has_room ? errno : EMFILE);
    }
    return problem == nullptr;
  });
  if (opened.count == 0 && problem == nullptr) problem = "/proc cannot be read";
  // A sum over some of the threads would be a wrong figure.
  while (problem != nullptr && opened.count > 0) {
    format::close_file(opened.descriptors[--opened.count]);
  }
  return problem;
}

void ProcessCounters::start() {
  for (size_t index = 0; index < settings().counters.size(); ++index) {
    const format::CounterEvent& event = settings().counters[index];
    const char* problem = open(event, opened_[index]);
    set_source(format::Text<128>("counter %s", event.label).view(), problem == nullptr,
               problem != nullptr ? problem : "");
  }
}

void ProcessCounters::add_totals(format::Drain& drain) const {
  for (uint32_t index = 0; index < settings().counters.size(); ++index) {
    const Opened& opened = opened_[index];
    Count sum;
    bool readable = opened.count > 0;
    for (const int descriptor : std::span(opened.descriptors, opened.count)) {
      Count count;
      readable = readable && read_count(descriptor, count);
      sum.add(count);
    }
    if (!readable) continue;
    drain.add(format::CpuCounter{index, settings().counters[index].label, sum.scaled(),
                                 sum.counted_share()});
  }
}

const char* objection_to_pmu() {
  if (!enabled("cpu-counters")) return "switched off";
  const auto& asked = settings().counters;
  if (std::any_of(asked.begin(), asked.end(), [](const format::CounterEvent& event) {
        return event.type == settings().pmu_events[0].type &&
               event.config == settings().pmu_events[0].config;
      })) {
    return nullptr;
  }
  const int counter = open_counter(settings().pmu_events[0], 0, Counted::thread);
  if (counter < 0) return counter_problem(settings().pmu_events[0], errno);
  format::close_file(counter);
  if (!asked.empty()) return "the CPU's counters are left to --counters; add instructions there";
  // Ours would take turns with the program's own, and so change what it reads.
  for (const char* symbol : {"PAPI_library_init", "likwid_markerInit", "pfm_initialize"}) {
    if (dlsym(RTLD_DEFAULT, symbol) != nullptr) return "the program may use the counters itself";
    dlerror();
  }
  char buffer[4096];
  if (format::read_start("/proc/cpuinfo", buffer).find(" hypervisor") != std::string_view::npos) {
    return "in a virtual machine they slow each context switch; use --counters instructions";
  }
  return nullptr;
}

const char* PmuWitness::open(int32_t tid) {
  if (!has_own_descriptors()) return kNoOwnDescriptors;
  for (size_t i = 0; i < std::size(handles_); ++i) {
    handles_[i] = open_counter(settings().pmu_events[i], tid, Counted::thread) + 1;
    if (handles_[0] == 0) return counter_problem(settings().pmu_events[0], errno);
  }
  return nullptr;
}

void PmuWitness::close() {
  for (const int handle : handles_) format::close_file(handle - 1);
  *this = {};
}

void PmuWitness::look(format::Witness& witness) {
  // Scaling up less than this would be a guess.
  constexpr double kLeastShare = 0.1;
  uint64_t* const fields[] = {&witness.instructions, &witness.cycles, &witness.cache_misses,
                              &witness.stalled_cycles};
  for (size_t i = 0; i < std::size(handles_); ++i) {
    Count now;
    if (handles_[i] == 0 || !read_count(handles_[i] - 1, now)) continue;
    const Count growth = now.since(last_[i]);
    last_[i] = now;
    if (growth.counted_share() >= kLeastShare) *fields[i] = static_cast<uint64_t>(growth.scaled());
  }
}

}  // namespace lagline::recorder

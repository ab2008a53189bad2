#include "observer/process_counters.h"

#include <array>
#include <cerrno>

#include "format/cpu_events.h"

namespace lagline::observer {
namespace {

using format::Count;
using format::Counted;

/// Returns null, or why it cannot be counted.
const char* open_on_all_threads(const format::CounterEvent& event, int32_t pid,
                                std::vector<Descriptor>& opened) {
  if (event.model != 0 && event.model != format::cpu_model()) {
    return "its name was looked up on another kind of CPU; put `lagline run` after the launcher";
  }
  if (event.type == format::CounterEvent::kNoType) return "this CPU has no event for it";
  const char* problem = nullptr;
  for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
    Descriptor counter(open_counter(event, tid, Counted::thread_and_later_ones));
    if (!counter && errno != ESRCH) problem = counter_problem(event, errno);
    if (counter) opened.push_back(std::move(counter));
    return problem == nullptr;
  });
  if (opened.empty() && problem == nullptr) problem = "/proc cannot be read";
  // A sum over some of the threads would be a wrong figure.
  if (problem != nullptr) opened.clear();
  return problem;
}

}  // namespace

void ProcessCounters::start(const format::Live& live, format::Scribe& scribe) {
  for (size_t index = 0; index < live.wishes.counters.size(); ++index) {
    const format::CounterEvent& event = live.wishes.counters[index];
    // A process that asks for counters waits for them as it starts.
    constexpr int64_t kLatestStartNs = 5'000'000'000;
    const bool is_late =
        live.is_watched.get() || live.token == 0 ||
        live.own_monotonic_ns.get() - live.process.start.monotonic_ns > kLatestStartNs;
    const char* problem = is_late ? "no observer was there to count from the process's start"
                                  : open_on_all_threads(event, live.process.pid, opened_[index]);
    scribe.set_source("counter " + std::string(format::text_in(event.label)), problem == nullptr,
                      problem != nullptr ? problem : "");
  }
}

void ProcessCounters::add_totals(const format::Live& live, format::Scribe& scribe) const {
  for (uint32_t index = 0; index < live.wishes.counters.size(); ++index) {
    Count sum;
    bool readable = !opened_[index].empty();
    for (const Descriptor& counter : opened_[index]) {
      Count count;
      readable = readable && read_count(counter.get(), count);
      sum.add(count);
    }
    if (!readable) continue;
    scribe.add(format::Stream::catalog,
               format::CpuCounter{index, format::text_in(live.wishes.counters[index].label),
                                  sum.scaled(), sum.counted_share()});
  }
}

const char* objection_to_pmu(const format::Live& live) {
  const format::Wishes& wishes = live.wishes;
  if (!wishes.enabled("cpu-counters")) return "switched off";
  if (wishes.asks_for_instructions()) return nullptr;
  if (!Descriptor(open_counter(wishes.pmu_events[0], 0, Counted::thread))) {
    return counter_problem(wishes.pmu_events[0], errno);
  }
  if (!wishes.counters.empty()) {
    return "the CPU's counters are left to --counters; add instructions there";
  }
  if (live.process.may_use_counters) return "the program may use the counters itself";
  static const bool is_virtual = [] {
    char buffer[4096];
    return format::read_start("/proc/cpuinfo", buffer).find(" hypervisor") !=
           std::string_view::npos;
  }();
  return is_virtual
             ? "in a virtual machine they slow each context switch; use --counters instructions"
             : nullptr;
}

const char* PmuWitness::open(const format::Wishes& wishes, int32_t tid) {
  static const format::CpuKind kind = format::own_cpu_kind();
  std::array events = std::to_array(wishes.pmu_events);
  format::fit_witness_events(events, kind);
  for (size_t i = 0; i < std::size(counters_); ++i) {
    if (events[i].type == format::CounterEvent::kNoType) continue;
    counters_[i] = Descriptor(open_counter(events[i], tid, Counted::thread));
    if (!counters_[0]) return counter_problem(wishes.pmu_events[0], errno);
  }
  return nullptr;
}

void PmuWitness::look(format::Witness& witness) {
  // Scaling up less than this would be a guess.
  constexpr double kLeastShare = 0.1;
  uint64_t* const fields[] = {&witness.instructions, &witness.cycles, &witness.cache_misses,
                              &witness.stalled_cycles};
  for (size_t i = 0; i < std::size(counters_); ++i) {
    Count now;
    if (!counters_[i] || !read_count(counters_[i].get(), now)) continue;
    const Count growth = now.since(std::exchange(last_[i], now));
    if (growth.counted_share() >= kLeastShare) *fields[i] = static_cast<uint64_t>(growth.scaled());
  }
}

}  // namespace lagline::observer

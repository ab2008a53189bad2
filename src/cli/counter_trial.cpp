#include "cli/counter_trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "format/cpu_events.h"
#include "format/perf_events.h"

namespace lagline::cli {
namespace {

constexpr uint64_t kRegisterPasses = 20'000'000;
constexpr size_t kTrialLines = 16384;

struct TrialRange {
  double least;
  double most;
};

struct TrialExpectation {
  std::string_view name;
  TrialRange in_registers;
  TrialRange from_memory;
};

constexpr TrialRange kNextToNone{0, 0.01};
/// A load may also miss in the tables of pages, and bring its neighbour along.
constexpr TrialRange kOneMiss{0.7, 4};

/// Stalls are given as a share of the cycles.
constexpr TrialExpectation kTrialExpectations[] = {
    {"instructions", {1.98, 2.02}, {2, 20}},
    {"cycles", {0.2, 4}, {40, 5000}},
    {format::kLoadsFromMemory, kNextToNone, kOneMiss},
    {format::kStallsOnMemory, {0, 0.2}, {0.6, 1.1}},
    {"PAPI_BR_INS", {0.99, 1.01}, {0.9, 2.1}},
    {"PAPI_LD_INS", kNextToNone, {0.9, 10}},
    {"PAPI_L1_DCM", kNextToNone, kOneMiss},
    {"PAPI_L1_LDM", kNextToNone, kOneMiss},
    {"PAPI_L2_DCM", kNextToNone, kOneMiss},
    {"PAPI_L2_TCM", kNextToNone, kOneMiss},
    {"PAPI_L3_TCA", kNextToNone, kOneMiss},
    {"PAPI_L3_TCM", kNextToNone, kOneMiss},
    {"PAPI_L3_LDM", kNextToNone, kOneMiss}};

void loop_in_registers(uint64_t passes) {
#if defined(__x86_64__)
  asm volatile("1: sub $1, %0; jnz 1b" : "+r"(passes) : : "cc");
#else
  asm volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(passes) : : "cc");
#endif
}

/// Too far from the next for a prefetcher to bring that along.
struct alignas(512) TrialLine {
  const TrialLine* volatile next;
};

/// One chain through all of them, in an order that nothing can foresee.
const TrialLine* chain_out_of_caches(std::vector<TrialLine>& lines) {
  std::vector<size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(std::random_device()()));
  for (size_t i = 0; i < order.size(); ++i)
    lines[order[i]].next = i + 1 < order.size() ? &lines[order[i + 1]] : nullptr;
#if defined(__x86_64__)
  for (const TrialLine& line : lines) asm volatile("clflush (%0)" : : "r"(&line) : "memory");
  asm volatile("mfence" : : : "memory");
#else
  for (const TrialLine& line : lines) asm volatile("dc civac, %0" : : "r"(&line) : "memory");
  asm volatile("dsb sy" : : : "memory");
#endif
  return &lines[order[0]];
}

}  // namespace

std::optional<TrialCounts> count_in_trial(const format::CounterEvent& event) {
  const int counter = format::open_counter(event, 0, format::Counted::thread);
  if (counter < 0) return std::nullopt;
  bool was_counted = true;
  const auto count_of = [&](auto&& loop) {
    format::Count before, after;
    was_counted = format::read_count(counter, before) && was_counted;
    loop();
    was_counted = format::read_count(counter, after) && was_counted &&
                  after.since(before).counted_share() == 1;
    return after.since(before).scaled();
  };
  std::vector<TrialLine> lines(kTrialLines);
  TrialCounts counts{count_of([] { loop_in_registers(kRegisterPasses); }) / kRegisterPasses};
  const TrialLine* line = chain_out_of_caches(lines);
  counts.from_memory = count_of([line]() mutable {
                         while (line != nullptr) line = line->next;
                       }) /
                       kTrialLines;
  format::close_file(counter);
  return was_counted ? std::optional(counts) : std::nullopt;
}

std::vector<std::string> tried_event_names() {
  std::vector<std::string> names;
  for (const TrialExpectation& each : kTrialExpectations) names.emplace_back(each.name);
  return names;
}

std::string fault_in(std::string_view name, const TrialCounts& counts, const TrialCounts& cycles) {
  const TrialExpectation& wanted =
      *std::ranges::find(kTrialExpectations, name, &TrialExpectation::name);
  const bool is_share = name == format::kStallsOnMemory;
  const auto fault = [&](double TrialCounts::*loop, TrialRange range, const char* words) {
    const double found = counts.*loop / (is_share ? cycles.*loop : 1);
    return found >= range.least && found <= range.most
               ? ""
               : fmt::format("{} gave {:.2f} for each {} of a loop {}, and should give {} to {}",
                             name, found, is_share ? "cycle" : "pass", words, range.least,
                             range.most);
  };
  const std::string first = fault(&TrialCounts::in_registers, wanted.in_registers, "in registers");
  return first.empty() ? fault(&TrialCounts::from_memory, wanted.from_memory, "over memory")
                       : first;
}

}  // namespace lagline::cli

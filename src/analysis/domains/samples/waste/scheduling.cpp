// OpenMP's runtime hands out pieces of work that are too small to be worth it.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

constexpr uint8_t kAsksForWork = 1;

bool is_openmp(const SeenFrame& frame) { return format::is_openmp_runtime(frame.module); }

/// The program has called the runtime from within a region, for a loop's next piece or to make a
/// task. GCC's runtime jumps on from there to functions that have no names.
uint8_t mark_scheduling(SeenStack stack) {
  size_t entry = stack.size();
  while (entry > 0 && (is_openmp(stack[entry - 1]) || stack[entry - 1].is_libc())) --entry;
  if (entry == stack.size() || !is_openmp(stack[entry]) ||
      std::ranges::none_of(stack.first(entry), is_openmp)) {
    return 0;
  }
  const SeenFrame& called = stack[entry];
  const bool hands_out = !has_name(called.function, called.module) ||
                         contains_any(called.function, {"_next", "dispatch", "_task"});
  return hands_out && !contains_any(called.function, {"wait", "ordered", "group"}) ? kAsksForWork
                                                                                   : 0;
}

uint8_t scheduling_part(const Sight& sight) {
  return sight.is_on_core() && sight.call == nullptr && sight.is_marked(kAsksForWork) ? 1 : 0;
}

/// Where its waits are not intercepted, they look the same.
void settle_scheduling(SampledProcess& process, uint8_t kind, const Result& result) {
  if (sees_openmp_waits(result)) return;
  for (KeptSample& sample : process.samples) {
    if (sample.waste == kind) sample.waste = 0;
  }
}

void explain_scheduling(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "OpenMP's runtime hands out this code's work for " + amount_text(found);
  finding.advice =
      "Make the pieces larger: give a dynamic schedule a chunk size or make it static, or create "
      "fewer and longer tasks.";
}

}  // namespace

extern const WasteKind kSchedulingWaste = {{.name = "scheduling",
                                            .least_share = 0.1,
                                            .settle = settle_scheduling,
                                            .explain = explain_scheduling},
                                           mark_scheduling,
                                           scheduling_part};

}  // namespace lagline::analysis

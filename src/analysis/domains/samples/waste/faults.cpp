// Memory that the program has had is faulted in again: it was given back, or shared by a fork.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

enum FaultPart : uint8_t { kFaults = 1, kMapping };

uint8_t mark_memory_call(SeenStack stack) {
  return std::ranges::any_of(stack, [](const SeenFrame& frame) {
    return frame.is_libc() && contains_any(frame.function, {"brk", "mmap", "munmap", "mremap",
                                                            "madvise", "alloc", "free", "trim"});
  });
}

uint8_t fault_part(const Sight& sight) {
  if (!sight.is_programs() || sight.state != SampleState::kernel) return 0;
  return sight.has(SampleFlag::kFaulting) ? kFaults : sight.marks != 0 ? kMapping : 0;
}

/// The first touch of memory that the program goes on to hold is its own work. That is no more
/// than its pages' share of the faults, and no more than those before it had grown.
void settle_faults(SampledProcess& process, uint8_t kind, const Result& /*result*/) {
  constexpr double kPageBytes = 4096;
  // A fresh page is in no cache of addresses either, which the program pays for outside the kernel.
  constexpr double kAftermathS = 0.25e-6, kMostAftermath = 0.25;
  const RankSamples& source = process.source;
  double all_s = 0, early_s = 0, outside_s = 0;
  for (const KeptSample& sample : process.samples) {
    all_s += sample.waste == kind ? sample.weight_s : 0;
    outside_s += sample.state == SampleState::running ? sample.weight_s : 0;
    early_s += sample.waste == kind && sample.time_s <= source.grown_s ? sample.weight_s : 0;
  }
  double first_touch_s =
      std::min(early_s, all_s * ratio(source.peak_bytes / kPageBytes, source.minor_faults, 1));
  const double aftermath = std::min(
      kMostAftermath, ratio(std::min(kAftermathS * source.minor_faults, outside_s), all_s));
  for (KeptSample& sample : process.samples) {
    if (sample.waste != kind) continue;
    first_touch_s -= sample.weight_s;
    if (first_touch_s > -sample.weight_s / 2) {
      sample.waste = 0;
    } else {
      sample.weight_s *= 1 + aftermath;
    }
  }
}

/// Forking takes time for each page that it shares, as unmapping does for each that it gives back.
bool comes_from_forks(const WasteCase& found) {
  const auto is_fork = [](const SeenFrame& frame) {
    return frame.is_libc() && contains_any(frame.function, {"fork", "_Fork"});
  };
  const std::vector<Held> forking = samples_where(found, [&](const Held& each) {
    return each.sample.state == SampleState::kernel && std::ranges::any_of(stack_of(each), is_fork);
  });
  const double mapping_s = found.share_of(kMapping) * weight_of(found.held);
  // Both may be too brief to be sampled, but a child is always known.
  const auto has_children = [](const SampledProcess& each) {
    return each.source.children_cpu_s > 0;
  };
  return mapping_s > 0 ? weight_of(forking) > mapping_s
                       : !forking.empty() || std::ranges::any_of(found.family, has_children);
}

void explain_faults(const WasteCase& found, Finding& finding) {
  const RankSamples& most =
      std::ranges::max_element(found.family, {}, [](const SampledProcess& each) {
        return each.source.minor_faults;
      })->source;
  finding.where = place_of(found.held);
  const bool is_forks = comes_from_forks(found);
  finding.evidence =
      fmt::format("memory is {} and faulted in again for {}: {} page faults in a process of {}",
                  is_forks ? "shared by a fork" : "given back", amount_text(found),
                  count_text(most.minor_faults), bytes_text(most.peak_bytes));
  finding.advice = is_forks
                       ? "Fork less often: keep the worker processes, or start other programs with "
                         "posix_spawn."
                       : "Reuse these buffers. Or have malloc keep its memory, at a higher peak: "
                         "export MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_MAX_=0";
}

}  // namespace

extern const WasteKind kFaultWaste = {{.name = "page-faults",
                                       .cause = Cause::page_faults,
                                       .settle = settle_faults,
                                       .explain = explain_faults},
                                      mark_memory_call,
                                      fault_part};

}  // namespace lagline::analysis

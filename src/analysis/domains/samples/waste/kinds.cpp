#include "analysis/domains/samples/waste/kinds.h"

namespace lagline::analysis {

extern const WasteKind kStartUpWaste, kInputWaste, kGilWaste, kGcWaste, kLockWaste, kIoWaste,
    kFaultWaste, kSleepWaste, kKernelWaste, kCompileWaste, kGpuMemoryWaste, kGpuCopyWaste,
    kGpuRestWaste, kSchedulingWaste, kAtomicWaste, kAllocationWaste, kExceptionWaste;

namespace {

/// A fix for an earlier kind also takes away what it has of the later ones.
constexpr std::array kKindsOfWaste = {
    &kStartUpWaste,    &kCompileWaste, &kInputWaste,      &kGilWaste,    &kGcWaste,
    &kGpuMemoryWaste,  &kLockWaste,    &kSchedulingWaste, &kAtomicWaste, &kIoWaste,
    &kGpuCopyWaste,    &kFaultWaste,   &kSleepWaste,      &kKernelWaste, &kExceptionWaste,
    &kAllocationWaste, &kGpuRestWaste};
static_assert(kKindsOfWaste.size() == kWasteKinds);

}  // namespace

WasteMarks marks_of(SeenStack stack) {
  WasteMarks marks = {};
  for (size_t i = 0; i < kWasteKinds; ++i) {
    if (kKindsOfWaste[i]->mark != nullptr) marks[i] = kKindsOfWaste[i]->mark(stack);
  }
  return marks;
}

void mark_waste(KeptSample& sample, const format::Name* call, const WasteMarks& marks) {
  for (size_t i = 0; i < kWasteKinds && sample.waste == 0; ++i) {
    sample.part = kKindsOfWaste[i]->part_of({sample.state, sample.flags, call, marks[i]});
    if (sample.part != 0) sample.waste = i + 1;
  }
}

std::vector<WasteRule> waste_rules() {
  std::vector<WasteRule> rules;
  rules.reserve(kWasteKinds);
  for (const WasteKind* kind : kKindsOfWaste) rules.push_back(kind->rule);
  return rules;
}

}  // namespace lagline::analysis

#include "probes/cuda/device_beats.h"

#include "format/beats.h"

namespace lagline::cuda {
namespace {

format::Recurring* recurring_classes;
constinit format::BeatChooser class_chooser;

}  // namespace

bool reserve_beats() {
  recurring_classes = reserve_array<format::Recurring>(format::kMaxGpuClasses);
  return recurring_classes != nullptr;
}

void note_beat(uint32_t gpu_class, Time end) {
  format::Recurring& recurring = recurring_classes[gpu_class];
  recurring.id = gpu_class;
  recurring.add(end);
}

void add_beats(std::span<uint16_t> classes, Batch& batch) {
  std::ranges::sort(classes, {}, [](uint16_t id) { return recurring_classes[id].count; });
  for (const uint16_t id : classes) {
    format::Beats beats;
    if (recurring_classes[id].count == 0 || !class_chooser.take(recurring_classes[id], beats))
      continue;
    beats.of = format::Beats::Of::gpu_class;
    batch.add(beats);
  }
}

}  // namespace lagline::cuda

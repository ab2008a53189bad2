#include "analysis/domains/gpu/gpu_catalog.h"

namespace lagline::analysis {

void GpuCatalog::add(const format::RawRecord& record) {
  using namespace format;
  if (const auto total = record.as<GpuTotal>()) {
    if (total->untimed <= total->count) totals[{total->gpu_class, total->region}] = *total;
  } else if (const auto kind = record.as<GpuClass>()) {
    if (kind->id < kMaxGpuClasses && kind->device < kMaxGpuDevices &&
        kind->work <= GpuWork::communication) {
      classes[kind->id] = *kind;
    }
  } else if (const auto stream = record.as<GpuStream>()) {
    streams[{stream->device, stream->stream}] = *stream;
  } else if (const auto idle = record.as<GpuIdleHost>()) {
    idle_hosts[{idle->device, idle->site, idle->in_call, idle->region}] = *idle;
  } else if (const auto line = record.as<GpuLine>();
             line && line->caller < line->id && line->id < kBackwardLine) {
    lines[line->id] = {line->caller,
                       {std::string(line->function), std::string(line->file), line->line}};
  } else if (const auto sum = record.as<GpuLineTotal>(); sum && sum->time >= 0) {
    line_times[{sum->name, sum->line}] = sum->time;
  } else if (const auto file = record.as<GpuLibrary>()) {
    files[std::string(file->path)] = {file->size_bytes, file->modified_unix_s};
  } else if (const auto device = record.as<GpuDevice>();
             device && device->device < kMaxGpuDevices) {
    GpuUse& use = devices[device->device];
    use.name = device->name;
    use.uuid = device->uuid;
    use.sm = device->sm;
  } else if (const auto state = record.as<GpuCounting>(); state && state->device < kMaxGpuDevices) {
    devices[state->device].counters_wanted = true;
    devices[state->device].counted_s = state->time * 1e-9;
    if (state->owner) counted_devices.insert(state->device);
  } else if (const auto whole = record.as<GpuProcess>()) {
    process = whole;
  }
}

}  // namespace lagline::analysis

#include "simulator/gpu.h"

#include <fmt/format.h>

#include "format/timeline_records.h"

namespace lagline::simulator {

using format::Stream;

void Gpu::define(format::FileWriter& writer, int rank, uint32_t name, uint32_t site) {
  const std::string uuid = fmt::format("GPU-{}", rank);
  writer.add(Stream::catalog, format::GpuDevice{.name = "simulated", .uuid = uuid, .sm = 90});
  writer.add(Stream::catalog, format::GpuClass{.id = 1, .name = name, .site = site});
}

void Gpu::run(format::FileWriter& writer, format::Time begin, format::Time end) {
  if (total_.count == 0) slice_.begin = slice_.end = begin;
  slice_.starved += begin - slice_.end;
  slice_.busy += end - begin;
  slice_.end = end;
  ++kernels_in_slice_;
  ++total_.count;
  total_.time += end - begin;
  if (slice_.end - slice_.begin >= format::kSliceNs) write_slice(writer);
}

void Gpu::write_slice(format::FileWriter& writer) {
  if (kernels_in_slice_ == 0) return;
  writer.add(Stream::timeline, slice_);
  writer.add(Stream::timeline, format::GpuSliceRow{1, kernels_in_slice_, slice_.busy});
  slice_ = {.begin = slice_.end, .end = slice_.end};
  kernels_in_slice_ = 0;
}

void Gpu::finish(format::FileWriter& writer) {
  write_slice(writer);
  writer.add(Stream::catalog, total_);
  writer.add(Stream::catalog, format::GpuProcess{.flushed = true});
}

}  // namespace lagline::simulator

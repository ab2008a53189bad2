// A simulated rank's GPU, which runs one kernel again and again.
#pragma once

#include "format/file_writer.h"
#include "format/gpu_records.h"

namespace lagline::simulator {

class Gpu {
 public:
  /// `name` and `site` are those of the kernel and its launch in the rank's catalog.
  static void define(format::FileWriter& writer, int rank, uint32_t name, uint32_t site);

  void run(format::FileWriter& writer, format::Time begin, format::Time end);
  void finish(format::FileWriter& writer);

 private:
  void write_slice(format::FileWriter& writer);

  format::GpuSlice slice_;
  uint64_t kernels_in_slice_ = 0;
  format::GpuTotal total_ = {.gpu_class = 1};
};

}  // namespace lagline::simulator

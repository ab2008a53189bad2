// The GPUs' parts of the text and JSON reports.
#pragma once

#include "analysis/model/gpu_profile.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_gpu_summary(const analysis::GpuProfile& gpu, TextWriter& out);
void write_gpu_sections(const analysis::GpuProfile& gpu, TextWriter& out);
/// `devices`, `kernels` and `nccl`.
void write_gpu_keys(const analysis::GpuProfile& gpu, JsonWriter& json);

}  // namespace lagline::views

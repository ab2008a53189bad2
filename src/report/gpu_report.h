// The GPUs' parts of the text and JSON reports.
#pragma once

#include "analysis/gpu_profile.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

void write_gpu_summary(const analysis::GpuProfile& gpu, TextWriter& out);
void write_gpu_sections(const analysis::GpuProfile& gpu, TextWriter& out);
/// `devices`, `kernels` and `nccl`.
void write_gpu_keys(const analysis::GpuProfile& gpu, JsonWriter& json);

}  // namespace lagline::report

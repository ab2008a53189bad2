#include "report/sections.h"

#include "report/gpu_report.h"

namespace lagline::report {

void write_extension_summaries(const analysis::Result& result, TextWriter& out) {
  write_gpu_summary(result.gpu, out);
}

void write_extension_sections(const analysis::Result& result, TextWriter& out) {
  write_gpu_sections(result.gpu, out);
}

void write_extension_keys(const analysis::Result& result, JsonWriter& json) {
  write_gpu_keys(result.gpu, json);

  json.key("files").array([] {});
}

}  // namespace lagline::report

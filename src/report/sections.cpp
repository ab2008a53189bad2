#include "report/sections.h"

namespace lagline::report {

void write_extension_summaries([[maybe_unused]] const analysis::Result& result,
                               [[maybe_unused]] TextWriter& out) {}

void write_extension_sections([[maybe_unused]] const analysis::Result& result,
                              [[maybe_unused]] TextWriter& out) {}

void write_extension_keys([[maybe_unused]] const analysis::Result& result, JsonWriter& json) {
  json.key("devices").array([] {});

  json.key("files").array([] {});
}

}  // namespace lagline::report

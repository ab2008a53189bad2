#include "views/json_fields.h"

namespace lagline::views {
namespace {

void write_location(const std::string& function, const std::string& file, uint32_t line,
                    JsonWriter& json) {
  json.text_or_null("function", function).text_or_null("file", file);
  json.field("line", line > 0 ? std::optional(line) : std::nullopt);
}

}  // namespace

void write_where(const analysis::Where& where, JsonWriter& json) {
  json.key("where").object([&] {
    write_location(where.function, where.file, where.line, json);
    json.text_or_null("label", where.label).text_or_null("call", where.call);
    json.text_or_null("after", where.after).text_or_null("before", where.before);
  });
}

void write_path(const std::vector<analysis::Frame>& path, JsonWriter& json) {
  json.rows("path", path, [&](const analysis::Frame& frame) {
    write_location(frame.function, frame.file, frame.line, json);
    json.text_or_null("module", frame.module).field("offset", frame.offset);
  });
}

void write_fragments(const analysis::Fragments& fragments, JsonWriter& json) {
  json.field("count", fragments.count).field("time_s", fragments.time_s);
  json.field("stddev_s", fragments.deviation_s());
  json.field("preempted_s", fragments.preempted_s).field("trusted_s", fragments.trusted_s);
}

void write_domain(analysis::Domain domain, JsonWriter& json) {
  json.field("domain", format::kDomainNames[static_cast<int>(domain)]);
}

}  // namespace lagline::views

// Values that several JSON documents hold, written alike in all.
#pragma once

#include "analysis/model/profile.h"
#include "views/json_writer.h"

namespace lagline::views {

/// The key `where`.
void write_where(const analysis::Where& where, JsonWriter& json);
/// The key `path`.
void write_path(const std::vector<analysis::Frame>& path, JsonWriter& json);
/// The keys `count`, `time_s`, `stddev_s`, `preempted_s` and `trusted_s`.
void write_fragments(const analysis::Fragments& fragments, JsonWriter& json);
/// The key `domain`.
void write_domain(analysis::Domain domain, JsonWriter& json);

}  // namespace lagline::views

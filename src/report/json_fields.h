// Values that several JSON documents hold, written alike in all.
#pragma once

#include "analysis/profile.h"
#include "report/json_writer.h"

namespace lagline::report {

/// The key `where`.
void write_where(const analysis::Where& where, JsonWriter& json);
/// The key `path`.
void write_path(const std::vector<analysis::Frame>& path, JsonWriter& json);
/// The keys `count`, `time_s`, `stddev_s`, `preempted_s` and `trusted_s`.
void write_fragments(const analysis::Fragments& fragments, JsonWriter& json);
/// The key `domain`.
void write_domain(analysis::Domain domain, JsonWriter& json);

}  // namespace lagline::report

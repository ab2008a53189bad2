// Descriptions as JSON. Bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <cstdio>

#include "views/table/table.h"

namespace lagline::views {

struct JsonStyle {
  /// Objects begin a line in lists that are nested up to this deep. With 0, there are no spaces
  /// either, and the text is for no terminal or page.
  int line_depth = 1;
  /// Also what is only for people.
  bool with_shown = false;
};

/// Writes as it goes.
void write_json_of(const Description& describe, std::FILE* out, JsonStyle style = {});
std::string json_of(const Description& describe, JsonStyle style = {});

/// For a cell of an exported table.
std::string compact_json(const Table& table);
std::string compact_json(const Value& value);

/// Nine digits hide the noise of sums; counters and Unix times need all of theirs.
std::string json_number(double number);

}  // namespace lagline::views

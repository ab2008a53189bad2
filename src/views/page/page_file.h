// What all pages share: the file around their data, and their tables.
#pragma once

#include <cstdio>

#include "views/table/table.h"

namespace lagline::views {

std::string base64(std::string_view bytes);
/// Adds `tables`: the exhibits and the lists of a description.
void add_page_tables(const Description& describe, Fields& page);
void write_page_of(const Description& describe, std::FILE* out);

inline constexpr size_t kMostPageRows = 20'000;

}  // namespace lagline::views

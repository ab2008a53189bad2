// Values as short text. Whatever came from the program goes through printable() before a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/base/wording.h"
#include "analysis/model/profile.h"
#include "fatbin/names.h"

namespace lagline::views {

using analysis::bytes_text;
using analysis::count_text;
using analysis::percent_text;
using analysis::ranges_text;
using analysis::ranks_text;
using analysis::seconds_text;
using fatbin::Character;
using fatbin::first_character;
using fatbin::kNotUtf8;
using fatbin::printable;

/// The columns that printable text takes in a terminal.
size_t columns_of(std::string_view text);
/// The longest start of printable text that fits.
std::string_view start_within(std::string_view text, size_t columns);
/// Cuts printable text to fit, keeping both ends. A C++ name first loses its least telling parts.
std::string shorten(std::string_view text, size_t columns);

std::string joined(const std::vector<std::string>& parts, std::string_view between);
/// "1 run" or "1,200 runs".
std::string counted(size_t count, std::string_view noun);
/// "+0.5 s".
std::string change_text(double seconds);
/// A path's last part.
std::string file_name(std::string_view path);
/// As Slurm reads and writes them: "node[01-04,07],gpu3". Beyond `most` ranges, the rest is "...".
std::string hosts_text(std::vector<std::string> hosts, size_t most = 6);
/// "1.5 MB".
/// The label or else the function: the one word for a place.
std::string brief_text(const analysis::Where& where);
/// All that is known of a place: "solve (cg.c:41), between MPI_Wait and MPI_Allreduce".
std::string full_text(const analysis::Where& where);
/// "solve:41", or as much of it as is known.
std::string frame_text(const analysis::Frame& frame);
/// A word that a shell reads back as `text`.
std::string shell_word(std::string_view text);

}  // namespace lagline::views

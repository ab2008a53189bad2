// Hosts in reports: the ranks of a run grouped by host, and the machines that slow many runs.
#pragma once

#include "analysis/derived/recurrence.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

/// As Slurm reads and writes them: "node[01-04,07],gpu3". Beyond `most` ranges, the rest is "...".
std::string hosts_text(std::vector<std::string> hosts, size_t most = 6);
/// "ranks 0-63 on node01, rank 97 on node02", or for many hosts "ranks 0-255 on node[01-04]".
std::string ranks_by_host_text(const analysis::Result& result, int step,
                               const std::vector<int>& ranks);

/// A table with a row for each host. Writes nothing unless there are several, and some hold several
/// ranks.
void write_hosts(const analysis::Result& result, TextWriter& out);
/// The key `hosts`.
void write_hosts(const analysis::Result& result, JsonWriter& json);

void write_recurrence_text(const analysis::Recurrence& recurrence, std::FILE* file, bool all_rows);
void write_recurrence_json(const analysis::Recurrence& recurrence, std::FILE* file);

}  // namespace lagline::views

// The report of one run, described once for all its forms; table/table.h gives the terms.
#pragma once

#include "analysis/derived/graph.h"
#include "analysis/model/result.h"
#include "views/base/words.h"
#include "views/table/table.h"

namespace lagline::views {

using analysis::Result;

/// All the parts below.
void describe_report(const Result& result, Fields& report);

void describe_run(const Result& result, Fields& report);
void describe_losses(const Result& result, Fields& report);
void describe_calls(const Result& result, Fields& report);
void describe_samples(const Result& result, Fields& report);
void describe_python(const Result& result, Fields& report);
void describe_files(const Result& result, Fields& report);
void describe_regions(const Result& result, Fields& report);
void describe_kokkos(const Result& result, Fields& report);
void describe_memory(const Result& result, Fields& report);
void describe_gpus(const Result& result, Fields& report);
void describe_exchanges(const Result& result, Fields& report);
void describe_steps(const Result& result, Fields& report);
/// For a training loop that keeps its GPU busy: where that time goes. Returns whether it wrote.
bool write_gpu_phases(const Result& result, TextWriter& out);
void write_step_summary(const Result& result, TextWriter& out);
/// Of a training loop: the share of its steps' time for which the GPUs waited for their hosts.
std::optional<double> starved_share_of_steps(const Result& result);
void describe_hang(const Result& result, Fields& report);
void describe_clocks(const Result& result, Fields& report);
void describe_overhead(const Result& result, Fields& report);
void describe_waits(const Result& result, Fields& report);
void describe_ranks(const Result& result, Fields& report);
void describe_threads(const Result& result, Fields& report);
void describe_messages(const Result& result, Fields& report);
void describe_counters(const Result& result, Fields& report);
void describe_setup(const Result& result, Fields& report);
void describe_caveats(const Result& result, Fields& report);

// What the page draws pictures of.

void describe_graph(const analysis::Graph& graph, Fields& report);
void describe_message(const analysis::Message& message, Fields& row);
void describe_space(const analysis::SpaceUse& use, Fields& row);

// Fields that several tables have.

/// `function`, `file` and `line`.
void add_source(const analysis::Frame& frame, Fields& row);
/// The object `where`, and `place` and `brief_place` for layouts.
void add_where(const analysis::Where& where, Fields& row, const Look& look = {});
/// The list `path`, and `called_from` for layouts.
void add_path(const std::vector<analysis::Frame>& path, Fields& row);
/// `count`, `time_s` and their kin, and `spread` for layouts.
void add_fragments(const analysis::Fragments& fragments, Fields& row);
/// `ranks`, `max_rank` and `max_s`; or only the last two.
void add_spread(const analysis::RankSpread& spread, Fields& row);
void add_top_rank(const analysis::RankSpread& spread, Fields& row);
void add_time_split(const analysis::TimeSplit& time, Fields& row);
void add_domain(analysis::Domain domain, Fields& row);

// What the first screen takes from the parts.

/// Where the ranks that did not end normally stand. The text shows `most` places.
void describe_standings(const Result& result, size_t most, Fields& report);
/// Such as "the waiting leads back to rank 3, which is stuck on a pipe".
std::string ending_of_waiting(const Result& result, const analysis::Hang& hang);
void exhibit_hang(const analysis::Hang& hang, size_t most, Fields& report);
/// Only for a result that has a hang: why, and where the ranks stand.
void write_hang(const Result& result, TextWriter& out, size_t most_groups);
/// Its lines below the time split. At most one or two for each part.
void write_extension_summaries(const Result& result, TextWriter& out);
void write_sample_summary(const Result& result, TextWriter& out);
void write_counter_summary(const Result& result, TextWriter& out);
void write_file_summary(const Result& result, TextWriter& out);
void write_gpu_summary(const Result& result, TextWriter& out);
void write_kokkos_summary(const Result& result, TextWriter& out);
void write_clock_summary(const Result& result, TextWriter& out);

/// "0.3%", or ">2%" if part of the cost cannot be seen. Empty if there is no estimate.
std::string overhead_text(const Result& result);
/// "ranks 0-63 on node01, rank 97 on node02", or for many hosts "ranks 0-255 on node[01-04]".
std::string ranks_by_host_text(const Result& result, int step, const std::vector<int>& ranks);
/// The share of their time in which the busy threads did not wait, if a rank has several.
std::optional<double> working_share_of_threads(const Result& result);

}  // namespace lagline::views

// Fields that several tables have.
#include "views/report/report.h"

namespace lagline::views {

void add_source(const analysis::Frame& frame, Fields& row) {
  row.add("function", kName, unless_empty(frame.function), "Or `module+offset` without a name");
  row.add("file", kName, unless_empty(frame.file), "The source file");
  row.add("line", kId, known_if(frame.line > 0, frame.line), "The line in it");
}

void add_where(const analysis::Where& where, Fields& row, const Look& look) {
  const auto describe = [&](Fields& place) {
    add_source({where.function, where.file, where.line}, place);
    place.add("label", kName, unless_empty(where.label), "The innermost region or kernel");
    place.add("call", kName, unless_empty(where.call), "For time in a call, that call");
    place.add("after", kName, unless_empty(where.after), "For computation, the call before it");
    place.add("before", kName, unless_empty(where.before), "The call that ends it");
    const auto describe_frame = [](const analysis::Frame& frame, Fields& each) {
      add_source(frame, each);
      each.add("module", kName, unless_empty(frame.module), "The executable or library");
    };
    place.list("stack", "Of an incident or a finding: all frames, innermost first",
               {where.stack, describe_frame});
  };
  row.object("where", "A place in the program", describe, look);
  row.show("place", kName, full_text(where), look);
  row.show("brief_place", kName, brief_text(where), look);
}

void add_path(const std::vector<analysis::Frame>& path, Fields& row) {
  constexpr size_t kFramesShown = 3;
  constexpr size_t kWidestFrame = 60;
  const auto describe = [](const analysis::Frame& frame, Fields& each) {
    add_source(frame, each);
    each.add("module", kName, unless_empty(frame.module), "The executable or library");
    each.add("offset", kId, frame.offset, "The return address within it");
  };
  row.list("path", "The call path, innermost first", {path, describe});
  std::vector<std::string> frames;
  for (const analysis::Frame& frame : path) {
    if (frames.size() == kFramesShown) break;
    frames.push_back(shorten(printable(frame_text(frame)), kWidestFrame));
  }
  row.show("called_from", kName, joined(frames, " < "));
}

void add_fragments(const analysis::Fragments& fragments, Fields& row) {
  row.add("count", kCount, fragments.count, "Passes, summed over ranks");
  row.add("time_s", kSeconds, fragments.time_s, "Their time",
          {.mark = fragments.untimed > 0 ? "~" : ""});
  row.add("stddev_s", kSeconds, fragments.deviation_s(), "Of one pass, from samples");
  row.add("preempted_s", kSeconds, fragments.preempted_s, "The part spent waiting for a core");
  row.add("trusted_s", kSeconds, fragments.trusted_s, "The part in trusted classes");
  row.show("spread", kShare, fragments.relative_deviation());
}

void add_spread(const analysis::RankSpread& spread, Fields& row) {
  row.add("ranks", kCount, spread.ranks, "How many ranks have it");
  add_top_rank(spread, row);
}

void add_top_rank(const analysis::RankSpread& spread, Fields& row) {
  row.add("max_rank", kId, spread.max_rank, "The rank with most time in it",
          {.heading = "top rank"});
  row.add("max_s", kSeconds, spread.max_s, "That rank's time", {.heading = "its time"});
}

void add_time_split(const analysis::TimeSplit& time, Fields& row) {
  row.add("compute_s", kSeconds, time.compute_s, "At work between calls");
  row.add("asleep_s", kSeconds, time.asleep_s, "Asleep between calls");
  row.add("communication_s", kSeconds, time.communication_s,
          "In MPI, NCCL and Gloo, or waiting for them");
  row.add("sync_s", kSeconds, time.sync_s, "Waiting for threads or a GPU, in a call or spinning");
  row.add("io_s", kSeconds, time.io_s, "In file calls", {.heading = "I/O"});
  row.add("setup_s", kSeconds, time.setup_s, "In `MPI_Init`, `MPI_Finalize` and the like");
  row.add("gpu_calls_s", kSeconds, time.gpu_calls_s, "In CUDA calls that launch, allocate or load",
          {.heading = "GPU calls"});
}

void add_domain(analysis::Domain domain, Fields& row) {
  row.add("domain", kWord, format::kDomainNames[static_cast<int>(domain)], "See [domains](#words)");
}

}  // namespace lagline::views

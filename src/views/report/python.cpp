// What a Python program's samples show beyond its stacks.
#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

void describe_python_thread(const analysis::PythonThread& thread, Fields& row) {
  row.add("rank", kId, thread.rank, "Its rank");
  row.add("step", kId, thread.step, "Its launch, from 0");
  row.add("thread", kId, thread.thread, "Its number in `threads`");
  row.add("python_s", kSeconds, thread.python_s, "With a Python frame on its stack",
          {.heading = "in Python"});
  row.add("holds_gil_s", kSeconds, thread.holds_gil_s, "Holding the GIL", {.heading = "holds GIL"});
  row.add("awaits_gil_s", kSeconds, thread.awaits_gil_s, "Asleep until it gets the GIL",
          {.heading = "awaits GIL"});
  row.add("gc_s", kSeconds, thread.collecting_s, "Collecting garbage", {.heading = "collects"});
  row.add("import_s", kSeconds, thread.importing_s, "Importing", {.heading = "imports"});
  add_where(thread.last_place.value_or(analysis::Where{}), row, {.absent = !thread.last_place});
  const double busy_s = thread.holds_gil_s + thread.awaits_gil_s + thread.importing_s;
  row.show("busy", kSeconds, busy_s);
  row.hidden = busy_s == 0 && !thread.last_place;
}

void describe_python_call(const analysis::PythonCall& call, Fields& row) {
  const analysis::Frame frame = call.path.empty() ? analysis::Frame{} : call.path[0];
  add_domain(call.domain, row);
  row.add("name", kName, call.name, "The intercepted function", {.heading = "call"});
  add_source(frame, row);
  row.add("time_s", kSeconds, call.time_s, "Sampled, and summed over ranks");
  row.add("samples", kCount, call.samples, "How many fell in it");
  row.show("called from", kName, frame_text(frame));
}

}  // namespace

void describe_python(const Result& result, Fields& report) {
  constexpr size_t kMostRows = 6;
  const Table calls(result.python.calls, describe_python_call);
  report.list("python_calls", "Time in calls by the [Python](python.md) line, most first", calls);
  report.exhibit(calls, {.title = "Calls by the Python line that made them, sampled",
                         .columns = {"time_s", "name", "called from", "samples"},
                         .most = kMostRows});
  const Table threads(result.python.threads, describe_python_thread);
  report.list("python_threads",
              "Each thread that ran [Python](python.md), from samples. `where` is there if its "
              "process did not exit, and tells where the thread last stood.",
              threads);
  const bool has_stopped = std::ranges::any_of(
      result.python.threads, [](const auto& thread) { return thread.last_place.has_value(); });
  report.exhibit(threads, {.title = "Python's threads, sampled",
                           .columns = {"rank", "thread", "python_s", "holds_gil_s", "awaits_gil_s",
                                       "gc_s", "import_s"},
                           .details = {has_stopped ? "place" : ""},
                           .largest = "busy",
                           .most = kMostRows});
}

}  // namespace lagline::views

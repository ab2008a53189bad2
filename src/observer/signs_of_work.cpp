#include "observer/signs_of_work.h"

#include <algorithm>
#include <string>

#include "observer/process_clock.h"

namespace lagline::observer {
namespace {

/// With those that have ended.
void add_descendants(int32_t pid, int generations, SignsOfWork::Use& use) {
  char buffer[1024];
  use.jiffies += format::read_process_stat(pid, buffer).children_jiffies();
  if (generations == 0) return;
  std::string children;
  for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
    children += format::read_start(task_file(pid, tid, "children").c_str(), buffer);
    return true;
  });
  for (std::string_view rest = children; !rest.empty(); rest = format::after(rest, " ")) {
    const auto child = static_cast<int32_t>(format::number_at(rest));
    use.jiffies += format::read_process_stat(child, buffer).cpu_jiffies();
    use.bytes += bytes_moved_by(child);
    add_descendants(child, generations - 1, use);
  }
}

}  // namespace

bool SignsOfWork::reads_or_writes(int32_t pid) {
  if (bytes_moved_ == 0) {
    thread_io_ = KeptFile(task_file(pid, pid, "io"));
    process_io_ = KeptFile(process_file(pid, "io"));
  }
  // Libraries' threads wake each other through pipes.
  char buffer[512];
  int64_t bytes = 1 + sum_in(thread_io_.read(buffer), {"rchar: ", "wchar: "});
  bytes += sum_in(process_io_.read(buffer), {"read_bytes: ", "write_bytes: "});
  return std::exchange(bytes_moved_, bytes) != bytes;
}

bool SignsOfWork::has_brief_workers(int32_t pid, int64_t followed_ns, int64_t least_ns) {
  const int64_t before_ns = std::exchange(cpu_ns_, process_cpu_ns(pid));
  const int64_t unfollowed_ns = before_ns < 0 ? 0 : cpu_ns_ - before_ns - followed_ns;
  // The threads were read a little earlier. What that adds to one second it takes from the next.
  return std::min(std::exchange(last_unfollowed_ns_, unfollowed_ns), unfollowed_ns) >= least_ns;
}

bool SignsOfWork::has_busy_child(int32_t pid) {
  constexpr int kGenerations = 4;
  /// Of a second.
  constexpr int64_t kBusyJiffies = 3;
  Use now;
  add_descendants(pid, kGenerations, now);
  const std::optional<Use> before = std::exchange(children_, now);
  return before && (now.jiffies - before->jiffies >= kBusyJiffies || now.bytes != before->bytes);
}

}  // namespace lagline::observer

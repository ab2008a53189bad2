#include "probes/cuda/launch_lines.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/hash.h"
#include "format/python_files.h"
#include "probes/cuda/own_python.h"
#include "recorder/hands_off.h"

namespace lagline::cuda {
namespace {

constexpr uint32_t kTracedInTenth = 100;
constexpr uint32_t kMostLines = 16384;
constexpr uint32_t kMostLineTotals = 32768;
static_assert(kMostLines < format::kBackwardLine);

struct LaunchingThread {
  enum : uint8_t { unknown, main, backward, other } kind;
  uint16_t weight;
  uint32_t launches;
  uint32_t random;
  Time counted_since;
};

enum class CodeOwner : uint8_t { unknown, library, program };

/// The main thread's alone. It is too large for a small stack.
struct LineFinder {
  BoundedTable<PackedKey, CodeOwner, kMostLines> owners;
  BoundedTable<PackedKey, uint16_t, kMostLines> lines;
  OwnFrame frames[256];
  char function[512];
  char file[1024];
};

constinit LineFinder line_finder = {};
std::atomic<bool> lines_are_found;
Lock line_totals_lock;
BoundedTable<PackedKey, format::GpuLineTotal, kMostLineTotals> line_totals;
__thread LaunchingThread launching_thread __attribute__((tls_model("initial-exec")));

bool is_programs(const OwnFrame& frame) {
  CodeOwner* owner = line_finder.owners.touch({identity_of(frame)});
  if (owner != nullptr && *owner == CodeOwner::unknown) {
    const bool is_library = format::is_python_library(file_of(frame, line_finder.file));
    *owner = is_library ? CodeOwner::library : CodeOwner::program;
  }
  return owner != nullptr && *owner == CodeOwner::program;
}

/// The caller itself once the table is full.
uint16_t line_under(uint16_t caller, const OwnFrame& frame) {
  uint16_t* id = line_finder.lines.touch(
      {format::mix(identity_of(frame), static_cast<uint64_t>(frame.offset) << 16 | caller)});
  if (id == nullptr) return caller;
  if (*id == 0) {
    *id = line_finder.lines.size();
    recorder::emit(format::Stream::catalog,
                   format::GpuLine{*id, caller, function_of(frame, line_finder.function),
                                   file_of(frame, line_finder.file), line_of(frame)});
  }
  return *id;
}

uint16_t current_line() {
  const std::span<const OwnFrame> frames = read_own_frames(line_finder.frames);
  uint16_t line = 0;
  for (size_t i = frames.size(); i-- > 0;) {
    if (is_programs(frames[i])) line = line_under(line, frames[i]);
  }
  return line == 0 && !frames.empty() ? line_under(0, frames[0]) : line;
}

void identify(LaunchingThread& thread) {
  char name[16] = {};
  prctl(PR_GET_NAME, name, 0, 0, 0);
  thread.kind = syscall(SYS_gettid) == getpid()                     ? LaunchingThread::main
                : std::string_view(name).starts_with("pt_autograd") ? LaunchingThread::backward
                                                                    : LaunchingThread::other;
  thread.weight = 1;
}

}  // namespace

void prepare_launch_lines() {
  lines_are_found = recorder::enabled("python") && find_own_python() &&
                    line_finder.owners.reserve() && line_finder.lines.reserve() &&
                    line_totals.reserve();
}

LaunchLine draw_launch(Time now) {
  if (!lines_are_found.load(std::memory_order_relaxed) || recorder::is_hands_off()) return {};
  LaunchingThread& thread = launching_thread;
  if (thread.kind == LaunchingThread::unknown) identify(thread);
  if (++thread.launches >= 2 * kTracedInTenth * thread.weight || thread.launches % 64 == 0) {
    const Time tenth = ticks_for_ms(100), length = now - thread.counted_since;
    if (length >= tenth || thread.launches >= 2 * kTracedInTenth * thread.weight) {
      const Time wanted = thread.launches * tenth / (kTracedInTenth * std::max(length, tenth));
      thread.weight = std::clamp<Time>(wanted, 1, 1024);
      thread.launches = 0;
      thread.counted_since = now;
    }
  }
  thread.random = thread.random * 1664525 + 1013904223;
  if (uint64_t{thread.random} * thread.weight >> 32 != 0) return {};
  return {thread.kind == LaunchingThread::backward ? uint16_t{format::kBackwardLine} : uint16_t{0},
          thread.weight};
}

void find_launch_line(LaunchLine& launch) {
  if (launch.weight != 0 && launch.line == 0 && launching_thread.kind == LaunchingThread::main) {
    launch.line = current_line();
  }
}

void add_line_time(LaunchLine line, uint32_t name, Time duration) {
  if (line.weight == 0) return;
  const Guard guard{line_totals_lock};
  format::GpuLineTotal* total =
      guard ? line_totals.touch({name | uint64_t{line.line} << 32}) : nullptr;
  if (total != nullptr) *total = {name, line.line, total->time + line.weight * duration};
}

void write_line_totals(uint32_t budget) {
  Batch batch(format::Stream::catalog);
  if (const Guard guard{line_totals_lock}) {
    line_totals.take_changed(budget, [&](const format::GpuLineTotal& total) { batch.add(total); });
  }
}

}  // namespace lagline::cuda

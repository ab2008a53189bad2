#include "observer/python_frames.h"

#include <algorithm>
#include <utility>

#include "observer/process_clock.h"

namespace lagline::observer {
namespace {

constexpr std::string_view kPythonSource = "python";
constexpr std::string_view kMayNotRead =
    "the process's memory may not be read: kernel.yama.ptrace_scope or a seccomp filter forbids "
    "it, or the process is not dumpable";

}  // namespace

void PythonFrames::give_up(std::string_view reason) {
  interpreter_.reset();
  next_search_ns_ = INT64_MAX;
  scribe_.set_source(kPythonSource, false, std::string(reason) + "; its frames are native ones");
}

void PythonFrames::search() {
  // A program may load Python at any time, but few do, and reading its map is not free.
  constexpr int64_t kFirstPauseNs = 1'000'000'000, kLongestPauseNs = 60'000'000'000;
  search_pause_ns_ = std::clamp(2 * search_pause_ns_, kFirstPauseNs, kLongestPauseNs);
  next_search_ns_ = format::monotonic_ns() + search_pause_ns_;
  const std::vector<python::Image> images = list_python_images(live_.process.pid);
  const python::Search found = python::find_runtime(memory_, images);
  const bool is_named =
      python::is_named_as_python(format::text_in(live_.process.executable)) || images.size() > 1;
  if (found.runtime && !live_.wishes.enabled(kPythonSource)) {
    give_up("switched off");
  } else if (found.runtime) {
    interpreter_.emplace(memory_, *found.runtime);
  } else if (is_named && memory_.is_refused()) {
    give_up(kMayNotRead);
  } else if (!found.problem.empty()) {
    // A library that is just being loaded looks the same, so the search goes on.
    scribe_.set_source(kPythonSource, false, found.problem + "; its frames are native ones");
  }
}

/// Programs such as LAMMPS link Python and seldom run it. They are spared the cost meanwhile.
bool PythonFrames::has_run_lately(int64_t now_ns) {
  constexpr int64_t kLatelyNs = 3'000'000'000, kBetweenProbesNs = 150'000'000;
  if (now_ns >= std::max(runs_until_ns_, next_probe_ns_)) {
    next_probe_ns_ = now_ns + kBetweenProbesNs;
    has_seen_frames_ |= std::ranges::any_of(interpreter_->threads(), [&](int32_t tid) {
      return !interpreter_->read(tid).value_or(python::Stack{}).frames.empty();
    });
  }
  if (std::exchange(has_seen_frames_, false)) runs_until_ns_ = now_ns + kLatelyNs;
  return now_ns < runs_until_ns_;
}

bool PythonFrames::is_present() {
  const int64_t now_ns = format::monotonic_ns();
  if (!interpreter_ && now_ns >= next_search_ns_) search();
  const bool is_at_work =
      interpreter_ && (!interpreter_->runtime().is_embedded || has_run_lately(now_ns));
  if (is_at_work && !std::exchange(is_announced_, true)) scribe_.set_source(kPythonSource, true);
  return is_at_work;
}

bool PythonFrames::read(int32_t tid) {
  constexpr int kTries = 3;
  // No program tears this many by chance.
  constexpr uint32_t kMostTornInARow = 200;
  for (int tries = 0; tries < kTries; ++tries) {
    std::optional<python::Stack> stack = interpreter_->read(tid);
    if (!stack) continue;
    python_ = std::move(*stack);
    torn_in_a_row_ = 0;
    has_seen_frames_ |= !python_.frames.empty();
    if (python_.frames.empty() && memory_.is_refused()) give_up(kMayNotRead);
    return true;
  }
  if (++torn_in_a_row_ == kMostTornInARow) give_up("the interpreter's state made no sense");
  return false;
}

/// How many of the innermost native frames may have been left since the sample.
size_t PythonFrames::count_changed(const StackMemory& memory, const Stack& stack) {
  // What lies beyond the copy was read live, and its links to the copy were checked then.
  constexpr int64_t kFreshNs = 500'000;
  // Above a thread's frames lie its own variables, which do change.
  const std::span<const uint8_t> copy =
      memory.copy().first(std::min(memory.copy().size(), stack.frames.back().sp - memory.sp()));
  const auto loop = std::ranges::find(origins_, python::Origin::loop);
  const size_t caller = loop - origins_.begin() + 1;
  if ((caller >= stack.frames.size() || stack.frames[caller].sp - memory.sp() > copy.size()) &&
      perf_clock_ns() - stack.taken_ns > kFreshNs) {
    return stack.frames.size();
  }
  present_.resize(copy.size());
  if (read_memory(memory.pid(), memory.sp(), present_) != copy.size()) return stack.frames.size();
  const auto last_change = std::mismatch(copy.rbegin(), copy.rend(), present_.rbegin()).first;
  if (last_change == copy.rend()) return 0;
  // A frame that is unchanged, down to the return address beneath it, is still in the same call.
  const uintptr_t unchanged = memory.sp() + (copy.rend() - last_change) + sizeof(uintptr_t);
  const auto first = std::ranges::lower_bound(stack.frames, unchanged, {}, &StackFrame::sp);
  return first == stack.frames.end() ? stack.frames.size() : first - stack.frames.begin() - 1;
}

void PythonFrames::put_together(size_t changed, Stack& stack) {
  const bool keeps_root = interpreter_->runtime().is_embedded;
  const std::vector<python::Strand> strands =
      python::weave(python_, {.origins = std::span(origins_).subspan(changed),
                              .is_whole = !stack.is_cut,
                              .has_leaf = changed == 0,
                              .keeps_root = keeps_root});
  std::vector<StackFrame> frames;
  frames.reserve(strands.size());
  for (const python::Strand& strand : strands) {
    if (!strand.is_python) {
      frames.push_back(stack.frames[changed + strand.index]);
      continue;
    }
    const python::Frame& frame = python_.frames[strand.index];
    // A frame without a name would be taken for a native one.
    const std::string_view name = frame.function->name;
    frames.push_back({.name = name.empty() ? "(no name)" : name,
                      .file = frame.function->file,
                      .line = frame.line});
  }
  stack.frames = std::move(frames);
  stack.is_cut = python_.is_cut || (keeps_root && strands.back().is_python);
  if (changed > 0) stack.flags &= ~(format::HitDetail::kPausing | format::HitDetail::kAfterAtomic);
}

bool PythonFrames::merge(int32_t tid, StackMemory& memory, Stack& stack) {
  using Flag = format::HitDetail;
  if (!interpreter_) return true;
  const int64_t read_ns = perf_clock_ns();
  if (!read(tid)) return false;
  if (!interpreter_) return true;
  const bool sleeps = stack.doing > format::Doing::kernel;
  stack.flags |= (python_.holds_gil ? Flag::kHoldsGil : 0) |
                 (python_.is_collecting ? Flag::kCollecting : 0) |
                 (python_.is_importing ? Flag::kImporting : 0);
  if (sleeps && !python_.holds_gil && interpreter_->is_gil(stack.futex)) {
    stack.flags |= Flag::kAwaitsGil;
  }
  if (python_.frames.empty()) return true;

  const python::Runtime& runtime = interpreter_->runtime();
  origins_.clear();
  for (const StackFrame& frame : stack.frames) {
    const bool is_own = runtime.image.contains(frame.pc) && !runtime.shares_image;
    origins_.push_back(runtime.loop.contains(frame.pc) ? python::Origin::loop
                       : is_own                        ? python::Origin::interpreter
                                                       : python::Origin::foreign);
  }
  put_together(sleeps || stack.frames.empty() ? 0 : count_changed(memory, stack), stack);
  if (!sleeps) stack.taken_ns = read_ns;
  return true;
}

}  // namespace lagline::observer

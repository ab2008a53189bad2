#include "probes/posix/call.h"

#include <algorithm>
#include <utility>

#include "probes/posix/descriptors.h"
#include "recorder/keep_errno.h"

namespace lagline::posix {

bool add_step_within_gap(recorder::Thread* thread, Time end, uint64_t bytes, uint32_t family) {
  const Time gap = thread->begin - thread->last_end;
  // A trace keeps the order of events, and counters are read for each step.
  if (end - thread->begin > state()->quick_call || gap > state()->longest_uncut_gap ||
      (thread->extras & (recorder::kTraced | recorder::kCounted)) != 0) {
    return false;
  }
  const uint32_t from = thread->live->last_site.get();
  const uint64_t place = thread->place;
  if ((thread->extras & recorder::kUncutGap) == 0) thread->live->uncut_since.set(thread->last_end);
  thread->extras &= ~recorder::kUncutGap;
  thread->last_end = thread->begin;
  recorder::add_step(thread, format::CellKind::call, thread->path->site, end,
                     {.bytes = bytes, .object = family});
  thread->last_end = end - gap;
  thread->place = place;
  thread->extras |= recorder::kUncutGap;
  thread->live->last_site.set(from);
  return true;
}

void sample_file(Entry file, int descriptor, std::string_view path, Time end) {
  constexpr size_t kMostSampledPathBytes = 160;
  constexpr int kMostPeriods = 64;
  State& known = *state();
  // Many threads in I/O take turns, so that the timeline stays small.
  if (end - known.last_sample < known.sample_period / 2 &&
      local.unsampled < kMostPeriods * known.sample_period) {
    return;
  }
  known.last_sample = end;

  const recorder::KeepErrno keep;
  format::FileSample sample{.file = static_cast<Entry>(file & ~kOpenedByMpi),
                            .end = end,
                            .weight = std::exchange(local.unsampled, 0),
                            .path = path};
  const bool has_name = sums_of(file).scope == format::FileScope::single;
  char buffer[kMostPathBytes];
  // Asking takes system calls, so a file whose name is known is asked about only now and then.
  constexpr uint32_t kSamplesPerCheck = 256;
  if (descriptor >= 0 && (!has_name || local.samples++ % kSamplesPerCheck == 0)) {
    uint64_t size_bytes = 0;
    const std::span<char> full = stored_path(descriptor, buffer, size_bytes);
    // It was closed out of our sight, as by an instruction, and is something else now.
    if (full.empty()) return forget(descriptor);
    sample.path = {full.data(), full.size()};
  }
  const size_t kept = has_name ? 0 : std::min(sample.path.size(), kMostSampledPathBytes);
  sample.path.remove_prefix(sample.path.size() - kept);
  if (!recorder::has_backlog()) recorder::emit(format::Stream::timeline, sample);
}

}  // namespace lagline::posix

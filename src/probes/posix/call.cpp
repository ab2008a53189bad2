#include "probes/posix/call.h"

#include <algorithm>
#include <utility>

#include "probes/posix/descriptors.h"
#include "recorder/keep_errno.h"

namespace lagline::posix {

void sample_file(Entry file, const Target& target, Time end) {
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
                            .path = target.path};
  char buffer[kMostPathBytes];
  if (target.descriptor >= 0) {
    uint64_t size_bytes = 0;
    const std::span<char> path = stored_path(target.descriptor, buffer, size_bytes);
    // It was closed out of our sight, as by a bare system call, and is something else now.
    if (path.empty()) return forget(target.descriptor);
    sample.path = {path.data(), path.size()};
  }
  const bool has_name = sums_of(file).scope == format::FileScope::single;
  const size_t kept = has_name ? 0 : std::min(sample.path.size(), kMostSampledPathBytes);
  sample.path.remove_prefix(sample.path.size() - kept);
  emit_short(format::Stream::timeline, sample);
}

}  // namespace lagline::posix

// Gives ids to the frames of a process's stacks and to their chains of callers, and records each
// when it is first met.
#pragma once

#include <unordered_map>

#include "format/scribe.h"
#include "observer/stack.h"

namespace lagline::observer {

/// A stack as the ids of its spots.
struct SpottedStack {
  /// Innermost first, and never empty.
  std::vector<uint32_t> spots;
  bool is_cut = true;
  /// The innermost frame's module, and its function there.
  std::pair<uint32_t, uint64_t> function;
};

class StackStore {
 public:
  StackStore(format::LiveProgress& progress, format::Scribe& scribe);

  /// A function that calls itself stands once, with its innermost line.
  SpottedStack spot(const Stack& stack);
  /// The id of all frames but the innermost. It holds for the samples that are recorded after the
  /// next flush() and before the next make_room().
  uint32_t callers_of(const SpottedStack& stack);
  void flush();
  /// Begins a new table if that many stacks might not fit.
  void make_room(size_t frames);

  /// What its records have taken, roughly.
  uint64_t bytes() const { return bytes_; }

 private:
  /// 0 if there is no room.
  uint32_t spot_of(const StackFrame& frame);

  format::LiveProgress& progress_;
  format::Scribe& scribe_;
  /// By a hash of the frame, and by spot and callers.
  std::unordered_map<uint64_t, uint32_t> spots_;
  std::unordered_map<uint64_t, uint32_t> nodes_;
  format::StackNodes unwritten_;
  uint64_t bytes_ = 0;
};

}  // namespace lagline::observer

// Walks the calling thread's stack.
#pragma once

#include "recorder/frame_rules.h"
#include "recorder/recording.h"

namespace lagline::recorder {

struct Unwound {
  format::List<format::Frame, format::kMaxFrames> path;
  /// Where the return addresses lie, from the second frame's on.
  format::List<const uintptr_t*, KnownPath::kSlots> slots;
};

/// One for each thread. It remembers the rules of the addresses that it has met.
class Unwinder {
 public:
  /// The path from `caller`, which is on this thread's stack, outwards. It ends early at code with
  /// no unwind tables, and never faults.
  Unwound unwind(Recording& recording, Caller caller);
  /// The first frame of that path.
  format::Frame frame_of(Recording& recording, Caller caller);

  /// The callers of the function that calls this.
  size_t list_callers(Recording& recording, std::span<Caller> frames);
  /// Whether the stack shows that the call from `caller` is over. False if the walk ends too early.
  bool has_left(Recording& recording, Caller caller);
  void forget();

 private:
  struct Registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    const uintptr_t* pc_slot;
  };
  struct KnownAddress {
    uintptr_t pc;
    FrameRule rule;
    uint32_t module;
    uint64_t offset;
  };

  const KnownAddress& look_up(Recording& recording, uintptr_t pc);
  Registers own_caller();
  bool step(const FrameRule& rule, Registers& registers);
  /// Steps out to the first frame at or above `sp`, or as far as it can.
  Registers climb(Recording& recording, Registers registers, uintptr_t sp);
  bool load(uintptr_t address, uintptr_t& value);

  /// The pages of the stack in use that were found readable, from the first to the last.
  uintptr_t first_good_page_;
  uintptr_t last_good_page_;
  KnownAddress known_[512];
};

}  // namespace lagline::recorder

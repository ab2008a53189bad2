// Walks the stacks of another process's threads by their modules' .eh_frame.
//
// A sample holds only the top of its stack. Frames beyond that are read from the running process,
// which may have left them since. They count only if each return address follows a call of the
// frame below it, all the way to the thread's first function. Otherwise the stack is cut.
#pragma once

#include <unordered_map>

#include "observer/machine_code.h"
#include "observer/stack.h"

namespace lagline::observer {

class Unwinder {
 public:
  /// How the memory beyond a sample's copy relates to the sample.
  enum class Age : uint8_t {
    same,    ///< The thread sleeps, and the caller will check that it still does.
    recent,  ///< The sample was taken a moment ago, so a call through a pointer is believed.
    old,
  };

  explicit Unwinder(CodeMap& code) : code_(code) {}

  /// Fills in the frames, of which there is at least one, `is_cut` and the instruction's flags.
  void unwind(const Registers& registers, StackMemory& memory, Age age, Stack& stack);

 private:
  struct KnownCode {
    CodePlace place;
    /// Of a sampled instruction: those of `format::HitDetail::Flag` that its code shows.
    std::optional<uint8_t> flags;
    /// Of a return address: the functions that it was seen above, by their starts.
    std::vector<std::pair<uintptr_t, CallLink>> callees;
  };

  /// Valid until the next call. `is_doubtful`: the address may be any number.
  KnownCode& look_up(uintptr_t address, bool is_doubtful);
  CallLink link_to(uintptr_t return_address, Extent callee, int32_t pid);
  void learn_link(KnownCode& caller, Extent callee);
  bool walk(Registers registers, StackMemory& memory, Age age, Stack& stack);
  bool find_frame_pointer(const CodePlace& place, Registers& registers, StackMemory& memory);

  CodeMap& code_;
  uint64_t code_version_ = 0;
  std::unordered_map<uintptr_t, KnownCode> known_;
  KnownCode nowhere_;
  /// For each frame of the walk: the function that it called. Empty if it was interrupted.
  std::vector<Extent> callees_;
};

}  // namespace lagline::observer

// The little that the observer reads out of a program's instructions.
#pragma once

#include "observer/code_map.h"

namespace lagline::observer {

/// Whether the instruction before a return address has entered a function.
enum class CallLink : uint8_t {
  refuted,   ///< It is no call, or one of another function.
  possible,  ///< It calls through a pointer.
  proven,    ///< It calls that function, or one that jumps there.
};

/// `pid` is for the slots through which libraries are called; 0 if they cannot be read.
CallLink check_call(CodeMap& code, int32_t pid, uintptr_t return_address, Extent callee);

/// Whether a sample there stands at the instruction that tells the CPU of a spin loop.
bool is_at_pause(CodeMap& code, uintptr_t pc);

bool follows_system_call(CodeMap& code, uintptr_t pc);

/// A sample is taken when a slow instruction has ended. This knows only x86's.
bool follows_atomic_update(CodeMap& code, uintptr_t pc);

/// What a function's first instructions take from the stack for its variables.
uint64_t bytes_of_locals(CodeMap& code, Extent function);

}  // namespace lagline::observer

// Reads from a module's .eh_frame how to get from a frame to its caller's.
//
// libgcc's unwinder aborts on data that it dislikes, libunwind can take over the host's exceptions,
// and neither tells where on the stack each return address lies.
#pragma once

#include <cstdint>

namespace lagline::recorder {

/// The CFA is the stack pointer's value in the caller.
struct FrameRule {
  enum class Cfa : uint8_t {
    unknown,         ///< The walk ends here.
    from_sp,         ///< sp + offset
    from_fp,         ///< fp + offset
    stored_near_fp,  ///< *(fp + offset), in a function that realigns its stack
  };
  enum class Saved : uint8_t { unchanged, near_cfa, near_fp, lost };

  Cfa cfa = Cfa::unknown;
  Saved fp = Saved::unchanged;
  Saved return_address = Saved::lost;
  int32_t cfa_offset = 0;
  int32_t fp_offset = 0;
  int32_t return_offset = 0;
};

/// The rule at the instruction `pc`. `eh_frame_header` is the module's PT_GNU_EH_FRAME, or null.
FrameRule find_frame_rule(const uint8_t* eh_frame_header, uintptr_t pc);

}  // namespace lagline::recorder

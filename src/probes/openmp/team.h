// A thread's part in OpenMP teams, as steps of the recorder, whichever runtime tells of it.
//
//   primary thread   begin_fork   begin_share ... end_share   end_team
//   worker                        begin_share ... end_share
//
// Waits and tasks lie within a share, or within the barrier after it. A team of one thread waits
// for nobody, so its region falls under the budget of recorder/brief_regions.h.
#pragma once

#include "recorder/thread.h"

namespace lagline::openmp {

using recorder::Caller;

/// A parallel region at one call path.
struct Region;

/// A caller of which only the code is known, or wanted: its path has one frame.
inline Caller caller_at(uintptr_t pc) {
  // Misaligned, so that no frame is read from it, and above any stack.
  constexpr uintptr_t kNoStack = 0x7FFF'FFFF'FFFF'0001;
  return {pc, kNoStack};
}

/// `code` lies in the region's own function. Returns null if the region is not recorded; then none
/// of the functions below need be called for it. `is_alone`: the team will have no worker.
const Region* begin_fork(Caller caller, uintptr_t code, bool is_alone);
void begin_share(const Region* region, bool primary);
void end_share();
void end_team();
/// The `code` of this thread's innermost region, or 0.
uintptr_t region_code();

enum class WaitFor : uint8_t { team, tasks };
/// Returns whether it began one that is recorded. Waits within an explicit task are not: there may
/// be millions, and they count as the task's work.
bool begin_wait(WaitFor what, uintptr_t code);
void end_wait();

/// An explicit task runs. If the thread was waiting, it waits again afterwards.
void begin_task();
void end_task();

}  // namespace lagline::openmp

// Guesses in which step a sample fell, where the step was too short to have a mark.
#pragma once

#include <map>
#include <optional>

#include "observer/step_finder.h"

namespace lagline::observer {

/// Nearly all code runs either within intercepted calls or between them, so the samples that did
/// have a mark tell which. It is for one thread: another may run the same code in other calls.
class CodeHabits {
 public:
  /// A module, and a function in it or 0.
  using Code = std::pair<uint32_t, uint64_t>;

  void learn(Code code, bool is_asleep, Standing standing);
  /// By the function, or else by the rest of its module.
  std::optional<Standing> usual_standing(Code code, bool is_asleep) const;

 private:
  struct Habit {
    int64_t calls_over_gaps = 0;
    /// The latest of each kind: in a gap, and in a call.
    uint32_t sites[2] = {};
  };

  /// By function, and by module.
  std::map<Code, Habit> habits_;
};

}  // namespace lagline::observer

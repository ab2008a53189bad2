#include "observer/code_habits.h"

namespace lagline::observer {
namespace {

/// All sleep is in the C library, and says nothing of where the rest of that runs.
CodeHabits::Code module_of(CodeHabits::Code code, bool is_asleep) {
  return {code.first, is_asleep ? UINT64_MAX : 0};
}

}  // namespace

void CodeHabits::learn(Code code, bool is_asleep, Standing standing) {
  const auto add_to = [&](Habit& habit) {
    habit.calls_over_gaps += standing.in_call ? 1 : -1;
    habit.sites[standing.in_call ? 1 : 0] = standing.site;
  };
  if (code.second != 0) add_to(habits_[code]);
  add_to(habits_[module_of(code, is_asleep)]);
}

std::optional<Standing> CodeHabits::usual_standing(Code code, bool is_asleep) const {
  auto known = code.second != 0 ? habits_.find(code) : habits_.end();
  if (known == habits_.end()) known = habits_.find(module_of(code, is_asleep));
  if (known == habits_.end()) return std::nullopt;
  const bool in_call = known->second.calls_over_gaps > 0;
  return Standing{known->second.sites[in_call ? 1 : 0], in_call};
}

}  // namespace lagline::observer

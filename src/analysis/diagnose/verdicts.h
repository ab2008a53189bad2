// Decides what the spells that no witness explains are: part of another, more work, or unexplained.
#pragma once

#include "analysis/diagnose/spells.h"

namespace lagline::analysis {

/// The spells of all the step's lanes that could cost enough, the largest first. A lasting change
/// of some ranks' main threads is left to the account of their waiting.
std::vector<Spell> judged_spells(Step& step);

}  // namespace lagline::analysis

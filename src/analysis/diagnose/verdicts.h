// Decides what the spells that no witness explains are: part of another, more work, or unexplained.
#pragma once

#include "analysis/diagnose/spells.h"

namespace lagline::analysis {

/// The spells of all the step's lanes that could cost enough, the largest first. A lasting change
/// on some ranks only is left out, and goes to their `lasting_s`.
std::vector<Spell> judged_spells(Step& step);

/// Whether a spell is the program settling in.
bool is_warm_up(const Spell& spell);

}  // namespace lagline::analysis

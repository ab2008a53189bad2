// Finds the function that one of ours hides. Python loads PyTorch outside the global scope, and a
// process may hold several copies of Gloo.
#pragma once

#include "recorder/calls.h"

namespace lagline::gloo {

/// What a call of `symbol` from `caller` would have reached. `symbol` must be a literal.
void* hidden_definition(const char* symbol, recorder::Caller caller);

}  // namespace lagline::gloo

// The recorder knows a call only by its native frames, which in Python are the same for every line
// of the program. The samples tell which line it was.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Adds one rank's part to the result, and says where it stands if it has stopped.
void publish_python(PythonProfile own, const Rank& rank, Result& result);
/// Gives sites and edges their Python frames, and joins the calls by line.
void conclude_python(Result& result);

}  // namespace lagline::analysis

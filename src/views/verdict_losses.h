// The first screen's list: incidents and findings as one, by what putting each right gains.
#pragma once

#include "analysis/model/result.h"
#include "views/base/text_writer.h"

namespace lagline::views {

/// `lone`: the run is one process without MPI, which has threads and no ranks to speak of.
void write_losses(const analysis::Result& result, TextWriter& out, bool lone, bool brief);

}  // namespace lagline::views

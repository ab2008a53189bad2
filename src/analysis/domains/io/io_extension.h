// Reads the records of file I/O: the sums by file, stdio's counts, and the files of an incident.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_io_extension();
/// Orders the files.
void conclude_io(Result& result);
/// Adds the files of an `io` incident.
RefinedPlace with_files(RefinedPlace place, const IoProfile& io, const PlaceQuery& query);

}  // namespace lagline::analysis

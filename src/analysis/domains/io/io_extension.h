// Reads the records of file I/O: the sums by file, stdio's counts, and the files of an incident.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_io_extension();
/// Orders the files, and names them in the evidence of `io` incidents.
void conclude_io(Result& result);

}  // namespace lagline::analysis

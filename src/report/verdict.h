// The part of the text that answers "why was this run slow?".
#pragma once

#include "analysis/result.h"
#include "report/text_writer.h"

namespace lagline::report {

/// The headline, where unfinished ranks stand, incidents, findings and the time split. In brief, it
/// shows only the largest few, without advice.
void write_verdict(const analysis::Result& result, TextWriter& out, bool brief);

}  // namespace lagline::report

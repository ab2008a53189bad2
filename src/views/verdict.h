// The part of the text that answers "why was this run slow?".
#pragma once

#include "analysis/model/result.h"
#include "views/base/text_writer.h"

namespace lagline::views {

/// What follows the run's length in the headline, such as ", no disturbance found". May be empty.
std::string judgement_text(const analysis::Result& result);

/// One process without MPI has threads, and no ranks to speak of.
bool is_lone(const analysis::Result& result);
/// Whether the ranks are different programs with no MPI between them, as in a shell's pipeline.
bool is_mixed(const analysis::Result& result);

/// The headline, where unfinished ranks stand, incidents, findings and the time split. In brief, it
/// shows only the largest few, without advice.
void write_verdict(const analysis::Result& result, TextWriter& out, bool brief);

}  // namespace lagline::views

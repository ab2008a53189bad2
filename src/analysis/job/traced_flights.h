// Times every traced message between two hosts.
#pragma once

#include "analysis/job/clock_orders.h"
#include "format/run.h"

namespace lagline::analysis {

/// Adds their flights, by the time line of `run.clocks`, whose hosts the routes refer to. Reads
/// only the traces of ranks that have a peer on another host.
void add_traced_flights(const format::Run& run, Flights& flights);

}  // namespace lagline::analysis

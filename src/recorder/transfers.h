// Sampled transfers that are no part of a thread's call.
#pragma once

#include "format/timeline_records.h"

namespace lagline::recorder {

/// Writes it if it is among those that are sampled. Any thread may call it.
void offer_transfer(const format::Transfer& transfer);

}  // namespace lagline::recorder

// The samples that the page needs to narrow its flame graph to some ranks and seconds.
#pragma once

#include "analysis/model/result.h"
#include "views/table/table.h"

namespace lagline::views {

/// The class of a frame in the page's style.
const char* frame_class(analysis::FrameKind kind);
void describe_page_samples(const analysis::Result& result, Fields& samples);

}  // namespace lagline::views

// Who has CUPTI. It serves one tool at a time, and the program's own tool wins.
//
// Before a call of that tool's reaches CUPTI, the probe fetches its records and puts CUPTI back as
// the tool left it. Once the tool is idle the probe listens again, on the subscription that
// the two share, and takes up tracing at the program's next CUDA call.
#pragma once

#include "probes/cuda/tool_state.h"

namespace lagline::cuda {

/// Makes a call for the program's tool, at any time and also before CUDA has started.
Status make_tool_call(ToolCall call);

/// Starts tracing, at once or when the tool is done.
Status start_using_cupti();
/// Fetches finished records if the probe has CUPTI, and waits for no other thread.
void try_to_flush();
/// Fetches all that is left if the probe has CUPTI, which it never takes up again.
void stop_using_cupti();
void set_cupti_paused(bool paused);

}  // namespace lagline::cuda

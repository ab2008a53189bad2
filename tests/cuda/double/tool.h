// A program's own CUPTI tool, which prints what it has seen. It works on the double and on a GPU.
#pragma once

#include <string_view>

/// Has the tool take CUPTI's functions from this library with dlsym, and not from the loader.
void open_tool(const char* library);

/// Carries out one of these steps, and returns false for any other word:
///   subscribe, unsubscribe
///   hear      asks for a callback at each of the driver's calls; unhear for none
///   clock     registers a clock of its own
///   trace     registers buffers and switches kernel records on
///   untrace, flush, finalize
///   teardown  as PyTorch does: finalizes in the callback at the end of the next call
///   print     the finished kernels and the launches seen since the last time, and how many had
///   wrong times
bool run_tool_step(std::string_view step);

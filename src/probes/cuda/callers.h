// Finds the program's call above the frames of CUPTI and the driver that lead to a callback.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

struct CallerShape;

/// The ways in which one API function has been seen to reach the callback. Each copy of a static
/// runtime has its own.
struct CallerShapes {
  std::atomic<const CallerShape*> first;
  std::atomic<uint32_t> attempts;
};

/// Notes where CUPTI and the driver lie in memory.
bool prepare_callers();

/// `callback` is the callback's own caller, which is also the answer if no better can be had.
/// With `in_runtime`, one more frame belongs to the CUDA runtime.
recorder::Caller find_program_caller(CallerShapes& shapes, recorder::Caller callback,
                                     bool in_runtime);

}  // namespace lagline::cuda

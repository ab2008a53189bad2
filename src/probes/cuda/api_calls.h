// Turns CUPTI's callbacks around CUDA calls into the recorder's steps.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

void on_cupti_callback(void*, nvidia::CallbackDomain domain, uint32_t id, const void* data);

/// Callbacks were switched on or off, so a call that is under way may never be heard to end.
void forget_open_calls();
/// The calling thread is ending the process. What is submitted from now on is counted as dropped.
void stop_taking_submissions();
/// Whether any stream is being captured into a graph. Synchronising would then spoil the capture.
bool capture_under_way();

/// While one of these lives, the thread's CUDA calls are the probe's own and are not recorded.
class OwnCalls {
 public:
  OwnCalls();
  ~OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

 private:
  bool outermost_;
};

}  // namespace lagline::cuda

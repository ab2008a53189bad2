// Turns CUPTI's callbacks around CUDA calls into the recorder's steps.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// `callback` is the place in CUPTI from which it called back.
void on_api_callback(nvidia::CallbackDomain domain, uint32_t id, const nvidia::ApiCallback& call,
                     recorder::Caller callback);
void on_context_ending(nvidia::Context context);

/// Callbacks were switched on or off, so a call that is under way may never be heard to end.
void forget_open_calls();
/// The thread's time since its last step may hold CUDA calls that were not seen, so it is to be
/// compared with no other.
void skip_fragment(recorder::Caller caller);
/// The calling thread is ending the process. What is submitted from now on is counted as dropped.
void stop_taking_submissions();
/// Whether any stream is being captured into a graph. Synchronising would then spoil the capture.
bool capture_under_way();
/// Their ends may have come unseen.
void forget_captures();
/// Whether an OwnCalls lives on this thread.
bool makes_own_calls();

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

// One intercepted call, from the wrapper's point of view:
//
//   Call<kLanguage> call(entry, frame);
//   if (!call.begin(peer, group)) return call.pass();
//   const int error = call.forward(arity);
//   return call.end(error, work);
//
// A wrapper runs in full also while recording is paused and inside the program's callbacks, since
// requests, communicators and sequence numbers must be followed there too.
#pragma once

#include "probes/mpi/arguments.h"
#include "probes/mpi/callers.h"
#include "recorder/calls.h"

namespace lagline::mpi {

using format::Envelope;
using format::kNoPeer;
using format::kSeveralPeers;
using format::TransferKind;
using recorder::Work;

/// Ends a call that is no step: counts it if a callback made it, and does nothing if paused.
void end_untimed(const recorder::Name& name, uint64_t bytes, int32_t sent_to);

/// Counts a message that the call's Work does not cover. `thread` may be null.
inline void count_message(const recorder::Thread* thread, int32_t peer, uint64_t bytes) {
  if (thread != nullptr || recorder::inside_call()) recorder::add_sent(peer, bytes);
}

/// Offers a completed transfer to the sample. `thread` may be null.
LAGLINE_INLINE void complete_transfer(recorder::Thread* thread, const Envelope& envelope) {
  if (thread != nullptr && envelope.context != 0 && envelope.posted != 0) {
    recorder::add_transfer(thread, envelope);
  }
}

template <Language kLanguage>
class Call : public Arguments<kLanguage> {
 public:
  LAGLINE_INLINE Call(const EntryPoint& entry, Frame& frame) : Arguments<kLanguage>(entry, frame) {}

  /// Returns false for a call that MPI makes itself.
  LAGLINE_INLINE bool begin(int32_t peer = kNoPeer, uint32_t group = 0) {
    thread_ = recorder::enter(name(), caller(), peer, group);
    return thread_ != nullptr || !is_mpi_own_call(caller().pc);
  }

  /// Turns a poll that was not timed, and has found something, into a call like any other.
  LAGLINE_INLINE void begin_after_quick_poll() {
    thread_ = recorder::quick_poll_found(name(), caller());
  }

  LAGLINE_INLINE Word end_empty_poll() {
    if (thread_ != nullptr) {
      recorder::leave_empty_poll(thread_);
    } else {
      end_untimed(name(), 0, kNoPeer);
    }
    return kSuccess;
  }

  /// Returns `result`.
  LAGLINE_INLINE Word end(Word result, const Work& work = {}) {
    if (thread_ != nullptr) [[likely]] {
      recorder::leave(thread_, work);
    } else {
      end_untimed(name(), work.bytes, work.sent ? work.peer : kNoPeer);
    }
    return result;
  }

  /// Null if the call is not timed.
  LAGLINE_INLINE recorder::Thread* thread() const { return thread_; }
  LAGLINE_INLINE format::Time began() const {
    return thread_ != nullptr ? recorder::call_begin(thread_) : 0;
  }

  LAGLINE_INLINE const recorder::Name& name() const { return *this->entry_.name; }
  LAGLINE_INLINE recorder::Caller caller() const { return this->frame_.caller(); }

 private:
  recorder::Thread* thread_ = nullptr;
};

}  // namespace lagline::mpi

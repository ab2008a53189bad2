// One system call on a file:
//
//   Call call(name, caller, by_mpi);
//   const Word result = forward(id, arguments);
//   call.end(file, IoKind::write, bytes);
#pragma once

#include "probes/posix/files.h"
#include "recorder/calls.h"

namespace lagline::posix {

/// Where to find the path for a sample: as the program gave it, or by a descriptor that is open.
struct Target {
  int descriptor = -1;
  std::string_view path;
};

void sample_file(Entry file, const Target& target, Time end);

class Call {
 public:
  /// What MPI does for MPI-IO goes to the file's sums alone: its own call is the step. Within any
  /// other call, as in a signal handler, the call is counted but is no step.
  [[gnu::always_inline]] Call(const recorder::Name& name, Caller caller, bool by_mpi)
      : name_(name), thread_(by_mpi ? nullptr : recorder::enter(name, caller)), by_mpi_(by_mpi) {
    if (thread_ != nullptr) [[likely]] {
      begin_ = recorder::call_begin(thread_);
    } else if (by_mpi ? !state()->paused : recorder::inside_call()) {
      begin_ = recorder::ticks();
    }
  }

  /// Returns false if the call was not recorded.
  [[gnu::always_inline]] bool end(Entry file, IoKind kind, uint64_t bytes, const Target& target) {
    // A signal handler may have forked meanwhile.
    if (begin_ == 0 || !state()->started.load(std::memory_order_relaxed)) return false;
    Time end = 0;
    if (thread_ != nullptr) [[likely]] {
      const uint32_t family = sums_of(file).family.load(std::memory_order_relaxed);
      recorder::leave(thread_, {.bytes = bytes, .object = family});
      end = thread_->last_end;
    } else {
      end = recorder::ticks();
      if (!by_mpi_) recorder::add_counted(name_, bytes, end - begin_);
    }
    add_to_file(file, kind, bytes, end - begin_);
    local.unsampled += end - begin_;
    if (local.unsampled >= state()->sample_period) [[unlikely]] {
      sample_file(file, target, end);
    }
    return true;
  }

  /// For a call that proved to be no file I/O. Its time is part of the next gap.
  void drop() {
    if (thread_ == nullptr || thread_->gate == recorder::kClosed) return;
    thread_->live->open_site.set(0);
    recorder::reopen_gate(thread_);
  }

 private:
  const recorder::Name& name_;
  recorder::Thread* thread_;
  bool by_mpi_;
  Time begin_ = 0;
};

inline bool opened_by_mpi(Entry file) { return (file & kOpenedByMpi) != 0; }

/// The bytes that a call such as read returned.
inline uint64_t bytes_in(Word result) { return static_cast<intptr_t>(result) > 0 ? result : 0; }

}  // namespace lagline::posix

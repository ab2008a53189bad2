// One system call on a file:
//
//   Call call(name, caller, by_mpi);
//   const Word result = forward(id, arguments);
//   call.end(file, IoKind::write, bytes);
#pragma once

#include "probes/posix/files.h"
#include "recorder/admission.h"
#include "recorder/calls.h"
#include "recorder/denormals.h"

namespace lagline::posix {

/// Where to find the path for a sample: as the program gave it, or by a descriptor that is open.
struct Target {
  int descriptor = -1;
  std::string_view path;
};

void sample_file(Entry file, int descriptor, std::string_view path, Time end);

/// A quick call does not cut the computation between two calls of other domains: it gets a step
/// with no gap, and the gap goes on. Else a log line now and then, or a buffer that happens to be
/// full, would scatter that computation over classes too rare to trust. Returns false, having done
/// nothing, for a call that does cut it.
bool add_step_within_gap(recorder::Thread* thread, Time end, uint64_t bytes, uint32_t family);

class Call {
 public:
  /// What MPI does for MPI-IO goes to the file's sums alone, since its own call is the step. Within
  /// any other call, as in a signal handler, the call is counted but is no step.
  [[gnu::always_inline]] Call(const recorder::Name& name, Caller caller, bool by_mpi)
      : name_(name), sums_only_(by_mpi) {
    if (!sums_only_) [[likely]] {
      recorder::admission = recorder::Admission::admitted;
      thread_ = recorder::enter(name, caller);
    }
    if (thread_ == nullptr) [[unlikely]] {
      begin_ = (sums_only_ ? !state()->paused : recorder::inside_call()) ? recorder::ticks() : 0;
    }
  }

  /// Returns false if the call was not recorded.
  [[gnu::always_inline]] bool end(Entry file, IoKind kind, uint64_t bytes, Target target) {
    const Time end = recorder::ticks();
    if (thread_ == nullptr) [[unlikely]] {
      if (begin_ == 0 || !state()->started) return false;
      add_to_file(file, kind, bytes, end - begin_);
      if (!sums_only_) recorder::add_counted(name_, bytes, end - begin_);
      sample(file, target, end - begin_, end);
      return true;
    }
    // A signal handler forked meanwhile, and this is the child.
    if (thread_->gate == recorder::kClosed) [[unlikely]] {
      return false;
    }
    const Time time = end - thread_->begin;
    FileSums& sums = sums_of(file);
    add_step_to_file(thread_, sums, file, kind, bytes, time);
    end_step(end, bytes, sums.family.load(std::memory_order_relaxed));
    // With the gate still closed: a signal handler could not define a site meanwhile.
    sample(file, target, time, thread_->last_end);
    if (thread_->gate != recorder::kClosed) recorder::reopen_gate(thread_);
    return true;
  }

  /// For a call that proved to be no file I/O. Its time is part of the next gap.
  void drop() {
    if (thread_ == nullptr || thread_->gate == recorder::kClosed) return;
    thread_->live->open_site.set(0);
    recorder::reopen_gate(thread_);
  }

 private:
  [[gnu::always_inline]] void end_step(Time end, uint64_t bytes, uint32_t family) {
    if (thread_->live->last_site.get() == local.last_cutting_site ||
        !add_step_within_gap(thread_, end, bytes, family)) [[likely]] {
      local.last_cutting_site = thread_->path->site;
      recorder::add_step(thread_, format::CellKind::call, local.last_cutting_site, end,
                         {.bytes = bytes, .object = family});
    }
    thread_->live->open_site.set(0);
  }

  [[gnu::always_inline]] static void sample(Entry file, Target target, Time time, Time end) {
    local.unsampled += time;
    if (local.unsampled >= state()->sample_period) [[unlikely]] {
      sample_file(file, target.descriptor, target.path, end);
    }
  }

  const recorder::Name& name_;
  recorder::Thread* thread_ = nullptr;
  bool sums_only_;
  /// Only for a call that is no step. 0 if it is not recorded at all.
  Time begin_ = 0;
};

/// A program that makes no call that counts may still print its progress.
inline void note_other_output() {
  if (state()->started.load(std::memory_order_acquire) && !recorder::is_hands_off())
    recorder::look_for_denormals(*state()->live);
}

inline bool opened_by_mpi(Entry file) { return (file & kOpenedByMpi) != 0; }

/// The bytes that a call such as read returned.
inline uint64_t bytes_in(Word result) { return static_cast<intptr_t>(result) > 0 ? result : 0; }

}  // namespace lagline::posix

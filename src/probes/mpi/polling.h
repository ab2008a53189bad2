// The wrappers of calls that wait for something or poll for it. Each kind is a class with:
//
//   kPolls                       whether the call may find nothing
//   kArity                       if the kind serves only one function
//   Kind(arguments)              notes what the call will overwrite
//   bool begin(call)             as Call::begin
//   int forward(arguments)       makes the call
//   bool found_nothing(arguments)
//   Work finish(call, error)
//   Quick                        with kArity: itself, or a leaner kind for some calls
//   static bool serves(arguments)    for a Quick: whether this is one of them
#pragma once

#include "probes/mpi/call.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {

template <Language kLanguage, class Kind>
[[gnu::noinline]] Word timed_wait(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Kind kind(call);
  if (!kind.begin(call)) return call.pass();
  const int error = kind.forward(call);
  if (Kind::kPolls && error == kSuccess && kind.found_nothing(call)) return call.end_empty_poll();
  return call.end(error, kind.finish(call, error));
}

template <Language kLanguage, class Kind>
[[gnu::noinline]] Word finish_quick_poll(const EntryPoint& entry, Frame& frame, Kind& kind,
                                         int error) {
  Call<kLanguage> call(entry, frame);
  call.begin_after_quick_poll();
  return call.end(error, kind.finish(call, error));
}

template <Language kLanguage, class Kind>
[[gnu::noinline]] Word poll(const EntryPoint& entry, Frame& frame) {
  const recorder::OpenPoll open = recorder::try_quick_poll(*entry.name, frame.caller());
  if (open.cell == nullptr) return timed_wait<kLanguage, Kind>(entry, frame);
  const Arguments<kLanguage> arguments(entry, frame);
  Kind kind(arguments);
  const int error = kind.forward(arguments);
  if (error != kSuccess || !kind.found_nothing(arguments)) [[unlikely]] {
    return finish_quick_poll<kLanguage>(entry, frame, kind, error);
  }
  recorder::quick_poll_was_empty(open);
  return kSuccess;
}

/// poll() as a Shortcut. That is not told its entry point, so it serves only the first spelling
/// that the program uses.
template <Language kLanguage, class Kind>
class PollShortcut {
 public:
  static void add([[maybe_unused]] EntryPoint& entry) {
    if constexpr (kWords <= 6) {
      EntryPoint* none = nullptr;
      if (entry_.compare_exchange_strong(none, &entry)) entry.shortcut.store(run);
    }
  }

 private:
  static constexpr size_t kWords = Kind::kArity + (kLanguage == Language::fortran ? 1 : 0);

  /// Programs make millions of empty polls a second. Each instruction here shows in their run time,
  /// so nothing is kept in a register that would have to be saved first.
  static Word run(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
    using Quick = typename Kind::Quick;
    FrameSpace space;
    Frame& frame = space.frame();
    frame[0] = first;
    frame[1] = second;
    frame[2] = third;
    frame[3] = fourth;
    if (kWords > 4) frame[4] = fifth;
    if (kWords > 4) frame[5] = sixth;
    const Arguments<kLanguage> before(entry(), frame);
    if (Quick::serves(before)) [[likely]] {
      const recorder::OpenPoll open =
          recorder::try_quick_poll(*before.entry().name, LAGLINE_CALLER());
      if (open.cell != nullptr) [[likely]] {
        format::LiveCell* volatile cell = open.cell;
        recorder::Thread* volatile thread = open.thread;
        Quick kind(before);
        const int error = kind.forward(before);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (__builtin_expect(error == kSuccess, true) &&
            __builtin_expect(kind.found_nothing(before), true)) {
          recorder::quick_poll_was_empty({thread, cell});
          return kSuccess;
        }
        frame.set_caller(LAGLINE_CALLER());
        return finish_quick_poll<kLanguage>(entry(), frame, kind, error);
      }
    }
    frame.set_caller(LAGLINE_CALLER());
    return run_slowly(frame);
  }

  [[gnu::noinline]] static Word run_slowly(Frame& frame) {
    if (lagline_mpi_fortran_binding.contains(frame.caller().pc)) {
      return call_next(entry(), frame, kWords);
    }
    return poll<kLanguage, Kind>(entry(), frame);
  }

  LAGLINE_INLINE static const EntryPoint& entry() {
    return *entry_.load(std::memory_order_acquire);
  }

  static inline std::atomic<EntryPoint*> entry_;
};

template <class C, class Fortran>
constexpr Shape waiting_shape() {
  if constexpr (!C::kPolls) {
    return {{{timed_wait<Language::c, C>}, {timed_wait<Language::fortran, Fortran>}}};
  } else {
    Shape shape{{{poll<Language::c, C>}, {poll<Language::fortran, Fortran>}}};
    if constexpr (requires { C::kArity; }) {
      shape.add_shortcut[0] = PollShortcut<Language::c, C>::add;
      shape.add_shortcut[1] = PollShortcut<Language::fortran, Fortran>::add;
    }
    return shape;
  }
}

/// For a kind whose first template argument is the language.
#define LAGLINE_WAITING_SHAPE(Kind, ...)                      \
  waiting_shape<Kind<Language::c __VA_OPT__(, ) __VA_ARGS__>, \
                Kind<Language::fortran __VA_OPT__(, ) __VA_ARGS__>>()

}  // namespace lagline::mpi

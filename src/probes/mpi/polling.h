// The wrappers of calls that wait for something or poll for it. Each kind is a class with:
//
//   kPolls                       whether the call may find nothing
//   kArity                       if the kind serves only one function
//   Kind(arguments)              notes what the call will overwrite
//   bool begin(call)             as Call::begin
//   int forward(arguments)       makes the call
//   bool found_nothing(arguments)
//   Work finish(call, error)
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

/// Programs make millions of empty polls a second, so all else is kept out of this function.
/// `before_finish` completes the frame.
template <Language kLanguage, class Kind>
LAGLINE_INLINE Word quick_poll(const EntryPoint& entry, Frame& frame, format::LiveCell* cell,
                               auto before_finish) {
  const Arguments<kLanguage> arguments(entry, frame);
  Kind kind(arguments);
  const int error = kind.forward(arguments);
  if (error != kSuccess || !kind.found_nothing(arguments)) [[unlikely]] {
    before_finish();
    return finish_quick_poll<kLanguage>(entry, frame, kind, error);
  }
  recorder::quick_poll_was_empty(cell);
  return kSuccess;
}

template <Language kLanguage, class Kind>
Word poll(const EntryPoint& entry, Frame& frame) {
  if (format::LiveCell* cell = recorder::try_quick_poll(*entry.name, frame.caller())) [[likely]] {
    return quick_poll<kLanguage, Kind>(entry, frame, cell, [] {});
  }
  return timed_wait<kLanguage, Kind>(entry, frame);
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

  static Word run(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
    const EntryPoint& entry = *entry_.load(std::memory_order_acquire);
    format::LiveCell* cell = recorder::try_quick_poll(*entry.name, LAGLINE_CALLER());
    FrameSpace space;
    Frame& frame = space.frame();
    frame[0] = first;
    frame[1] = second;
    frame[2] = third;
    frame[3] = fourth;
    if (kWords > 4) frame[4] = fifth;
    if (kWords > 4) frame[5] = sixth;
    const auto note_caller = [&]() __attribute__((always_inline)) {
      frame.set_caller(LAGLINE_CALLER());
    };
    if (cell != nullptr) [[likely]] {
      return quick_poll<kLanguage, Kind>(entry, frame, cell, note_caller);
    }
    note_caller();
    if (lagline_mpi_fortran_binding.contains(frame.caller().pc))
      return call_next(entry, frame, kWords);
    return timed_wait<kLanguage, Kind>(entry, frame);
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

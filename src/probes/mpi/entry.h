// The way from an exported symbol to its wrapper.
//
// Each exported MPI name is a stub that jumps to a trampoline with the address of its EntryPoint.
// The trampoline saves the argument registers as a Frame and calls the entry point's handler. So no
// code depends on MPI's types, and functions with like arguments share one wrapper.
#pragma once

#include <atomic>

#include "probes/mpi/abi.h"
#include "recorder/thread.h"

namespace lagline::mpi {

/// The names under which one function may be exported, as for MPI_Send.
enum class Spelling : uint8_t {
  c,                  ///< MPI_Send
  c_large,            ///< MPI_Send_c
  fortran,            ///< mpi_send_
  fortran_twice,      ///< mpi_send__
  fortran_pointer,    ///< mpi_alloc_mem_cptr_
  f08,                ///< mpi_send_f08_
  f08_large,          ///< mpi_type_size_f08_large_
  f08_section,        ///< mpi_send_f08ts_
  f08_section_large,  ///< mpi_send_f08ts_large_
};
inline constexpr size_t kSpellings = 9;

enum class Language : uint8_t { c, fortran };

/// A call's arguments, where the trampoline and the caller left them on the stack. The word below
/// the first holds the caller's stack pointer.
struct Frame {
#if defined(__x86_64__)
  /// Six saved registers, the return address, and the arguments that came on the stack.
  static constexpr int kReturnAddressAt = 6;
  Word& operator[](size_t position) { return slots()[position + (position >= 6 ? 1 : 0)]; }
#elif defined(__aarch64__)
  /// Eight saved registers and the arguments that came on the stack.
  static constexpr int kReturnAddressAt = -3;
  Word& operator[](size_t position) { return slots()[position]; }
#else
#error "The MPI probe has trampolines for x86-64 and AArch64 only."
#endif

  recorder::Caller caller() { return {slots()[kReturnAddressAt], slots()[-1]}; }
  void set_caller(recorder::Caller caller) {
    slots()[kReturnAddressAt] = caller.pc;
    slots()[-1] = caller.sp;
  }

 private:
  Word* slots() { return reinterpret_cast<Word*>(this); }
};

/// Room for a Frame of up to six arguments, for a wrapper that no trampoline has called.
class FrameSpace {
 public:
  Frame& frame() { return *reinterpret_cast<Frame*>(words_ + 3); }

 private:
  Word words_[10];
};

/// A wrapper that the stub jumps to with the arguments still in their registers.
using Shortcut = Word (*)(Word, Word, Word, Word, Word, Word);

/// The special values of one language binding.
struct Binding {
  Word status_ignore;
  Word statuses_ignore;
  /// 0 if it is not known.
  Word in_place;
};

struct EntryPoint;
using Handler = Word (*)(const EntryPoint&, Frame&);

/// One exported name. All zero until its first call.
struct alignas(64) EntryPoint {
  /// While null, the trampoline asks lagline_mpi_route().
  std::atomic<Handler> handler;
  /// The next definition in line: another tool's, or MPI's.
  std::atomic<void*> next;
  /// For polls, where even the trampoline costs too much.
  std::atomic<Shortcut> shortcut;
  const recorder::Name* name;
  Binding binding;
  uint8_t arity;
  uint8_t at;
  bool large_counts;
  /// Buffers come as array descriptors.
  bool sections;
  /// Every call goes to `next` untouched.
  std::atomic<bool> bypassed;
  /// The handler for calls that reach `next`, where that depends on the caller.
  std::atomic<Handler> private_handler;
};
static_assert(sizeof(EntryPoint) == 128 && offsetof(EntryPoint, handler) == 0 &&
                  offsetof(EntryPoint, next) == 8 && offsetof(EntryPoint, shortcut) == 16,
              "entry_points.cpp counts on these");

/// A handler to call or, if that is null, a function to jump to with the arguments as they came.
struct Route {
  Handler handler;
  void* target;
};

struct AddressRange {
  uintptr_t begin;
  uintptr_t size;

  bool contains(uintptr_t address) const { return address - begin < size; }
};

}  // namespace lagline::mpi

extern "C" {
/// kSpellings for each row of functions.def.
[[gnu::visibility("hidden")]] extern lagline::mpi::EntryPoint lagline_mpi_entry_points[];
/// The Fortran binding, once we record the calls into it. Its own calls of C's MPI_* are the same
/// calls again, and the trampoline passes them on.
[[gnu::visibility("hidden")]] extern lagline::mpi::AddressRange lagline_mpi_fortran_binding;
[[gnu::visibility("hidden")]] lagline::mpi::Route lagline_mpi_route(lagline::mpi::EntryPoint& entry,
                                                                    lagline::mpi::Frame& frame);
}

// The functions of libc by which a program restricts itself, and its way round all of libc's.
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>

#include "recorder/hands_off.h"
#include "recorder/lifecycle.h"
#include "recorder/memory.h"
#include "recorder/next.h"
#include "recorder/own_code.h"

namespace lagline::recorder {
namespace {

using Syscall = long(long, ...);

/// An allocator that is starting up makes such calls, and dlsym may allocate. So this is looked up
/// only in a constructor.
constinit std::atomic<Syscall*> next_syscall = nullptr;
constinit Next<int(int, ...)> next_prctl("prctl");
constinit std::atomic<void (*)(int)> close_hook = nullptr;

[[gnu::constructor]] void find_next_syscall() {
  next_prctl.get();
  next_syscall = Next<Syscall>("syscall").get();
}

long bare_syscall(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
  register long fourth asm("r10") = d, fifth asm("r8") = e, sixth asm("r9") = f;
  long result = number;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
#else
  register long call asm("x8") = number, first asm("x0") = a, second asm("x1") = b,
                     third asm("x2") = c, fourth asm("x3") = d, fifth asm("x4") = e,
                     sixth asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(first)
               : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  const long result = first;
#endif
  constexpr long kLastError = 4095;
  if (result >= 0 || result < -kLastError) return result;
  errno = static_cast<int>(-result);
  return -1;
}

/// Libraries find out what the kernel offers by calls with no filter, which fail.
void before_seccomp(bool is_strict, bool has_filter) {
  if (is_strict || has_filter) take_hands_off("the program sandboxed itself with seccomp");
}

void before_prctl(long option, long value, long pointer) {
  const auto mode = static_cast<int>(value);
  if (static_cast<int>(option) == PR_SET_SECCOMP) {
    before_seccomp(mode == SECCOMP_MODE_STRICT, mode == SECCOMP_MODE_FILTER && pointer != 0);
  } else if (static_cast<int>(option) == PR_SET_TSC && mode == PR_TSC_SIGSEGV) {
    take_hands_off("the program forbade itself to read the CPU's timer");
  }
}

[[gnu::noinline]] void before_syscall(long number, long a, long b, long c) {
  const auto first = static_cast<int>(a);
  switch (number) {
    case SYS_seccomp:
      return before_seccomp(first == SECCOMP_SET_MODE_STRICT && static_cast<int>(b) == 0,
                            first == SECCOMP_SET_MODE_FILTER && c != 0);
    case SYS_prctl:
      return before_prctl(a, b, c);
    case SYS_exit_group:
      return finish_recording(format::Ending::immediate_exit, first & 0xFF);
    default:
      if (void (*hook)(int) = close_hook) hook(first);
  }
}

}  // namespace

long pass_syscall(long number, long a, long b, long c, long d, long e, long f) {
  Syscall* next = next_syscall.load(std::memory_order_relaxed);
  return next != nullptr ? next(number, a, b, c, d, e, f) : bare_syscall(number, a, b, c, d, e, f);
}

void at_bare_close(void (*hook)(int descriptor)) { close_hook = hook; }

// Their C++ names are not libc's, whose headers declare them with a list of any length. On both
// architectures such a list is passed like these words.
LAGLINE_EXPORT long lagline_syscall(long number, long a, long b, long c, long d, long e,
                                    long f) asm("syscall");
long lagline_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_seccomp || number == SYS_prctl || number == SYS_exit_group ||
      number == SYS_close) {
    before_syscall(number, a, b, c);
  }
  // Another thread of ours may have been in the middle of its work when the sandbox closed.
  if (is_hands_off() && is_own_code(__builtin_return_address(0))) {
    errno = EPERM;
    return -1;
  }
  return pass_syscall(number, a, b, c, d, e, f);
}

LAGLINE_EXPORT int lagline_prctl(int option, long a, long b, long c, long d) asm("prctl");
int lagline_prctl(int option, long a, long b, long c, long d) {
  before_prctl(option, a, b);
  return next_syscall.load() != nullptr
             ? next_prctl.get()(option, a, b, c, d)
             : static_cast<int>(bare_syscall(SYS_prctl, option, a, b, c, d, 0));
}

LAGLINE_EXPORT int lagline_mlockall(int flags) asm("mlockall");
int lagline_mlockall(int flags) { return lock_programs_memory(flags); }

LAGLINE_EXPORT int lagline_munlockall() asm("munlockall");
int lagline_munlockall() {
  note_memory_unlocked();
  return static_cast<int>(pass_syscall(SYS_munlockall));
}

}  // namespace lagline::recorder

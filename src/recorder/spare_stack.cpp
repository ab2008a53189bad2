#include "recorder/spare_stack.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "recorder/hands_off.h"
#include "recorder/memory.h"
#include "recorder/race_detector.h"

/// swapcontext would do, but sanitizers print a warning when they see it.
extern "C" void lagline_call_on_stack(void* context, void (*work)(void*), void* top);

// clang-format off
asm(R"(
  .pushsection .text
  .p2align 4
  .globl lagline_call_on_stack
  .hidden lagline_call_on_stack
  .type lagline_call_on_stack, %function
lagline_call_on_stack:
  .cfi_startproc
)"
#if defined(__x86_64__)
R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
)"
#elif defined(__aarch64__)
R"(
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
)"
#endif
R"(
  .cfi_endproc
  .size lagline_call_on_stack, . - lagline_call_on_stack
  .popsection
)");
// clang-format on

namespace lagline::recorder {
namespace {

constexpr size_t kSpareStackBytes = 96 << 10;

/// A thread that finds it taken reserves another, and so never waits.
constinit std::atomic<char*> idle_stack = nullptr;
__thread bool is_on_spare_stack __attribute__((tls_model("initial-exec"))) = false;

/// Valgrind would take a nearby stack for a huge frame, and report errors in all between.
bool is_under_valgrind() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  return preloaded != nullptr && std::strstr(preloaded, "vgpreload") != nullptr;
}

}  // namespace

void run_on_spare_stack(void (*work)(void*), void* context) {
  if (is_on_spare_stack || is_hands_off() || is_under_valgrind()) return work(context);
  char* stack = idle_stack.exchange(nullptr);
  if (stack == nullptr) stack = reserve_zeroed<char>(kSpareStackBytes);
  if (stack == nullptr) return work(context);
  // A handler of the program's, such as a garbage collector's, must not find itself there.
  const uint64_t all = ~uint64_t{0};
  uint64_t before = 0;
  if (syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all) != 0)
    return work(context);
  is_on_spare_stack = true;
  note_taken(&idle_stack);
  lagline_call_on_stack(context, work, stack + kSpareStackBytes);
  note_given_up(&idle_stack);
  is_on_spare_stack = false;
  pass_syscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&before), 0, sizeof before);
  release(idle_stack.exchange(stack), kSpareStackBytes);
}

}  // namespace lagline::recorder

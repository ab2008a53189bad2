#include "recorder/spare_stack.h"

#include <ucontext.h>

#include <csignal>
#include <iterator>

#include "recorder/lock.h"
#include "recorder/memory.h"

namespace lagline::recorder {
namespace {

struct SpareStack {
  void (*work)(void*);
  void* context;
  ucontext_t program;
  ucontext_t own;
  alignas(64) char bytes[96 << 10];
};

constinit Lock spare_lock;
constinit SpareStack* spare = nullptr;

}  // namespace

bool run_on_spare_stack(void (*work)(void*), void* context) {
#if defined(__SANITIZE_THREAD__)
  // It would take the other stack for another thread's.
  work(context);
  return true;
#endif
  const char here = 0;
  if (spare != nullptr && &here >= spare->bytes && &here < std::end(spare->bytes)) {
    work(context);
    return true;
  }
  const Guard guard{spare_lock};
  if (guard && spare == nullptr) spare = reserve_zeroed<SpareStack>();
  if (!guard || spare == nullptr || getcontext(&spare->own) != 0) return false;
  spare->work = work;
  spare->context = context;
  spare->own.uc_stack = {.ss_sp = spare->bytes, .ss_size = sizeof spare->bytes};
  spare->own.uc_link = &spare->program;
  sigfillset(&spare->own.uc_sigmask);
  makecontext(
      &spare->own, [] { spare->work(spare->context); }, 0);
  return swapcontext(&spare->program, &spare->own) == 0;
}

void forget_spare_stack_after_fork() { spare_lock.reset(); }

}  // namespace lagline::recorder

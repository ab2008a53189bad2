#include "recorder/signal_state.h"

#include <csignal>

#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"

namespace lagline::recorder {
namespace {

int signal_stack_flags() {
  const KeepErrno keep;
  stack_t stack{};
  return !is_hands_off() && sigaltstack(nullptr, &stack) == 0 ? stack.ss_flags : SS_DISABLE;
}

}  // namespace

bool on_signal_stack() { return (signal_stack_flags() & SS_ONSTACK) != 0; }

/// A handler runs with its signal blocked, unless it asked not to. Python's faulthandler asks that,
/// but would be on the signal stack.
bool may_be_in_signal_handler() {
  sigset_t blocked{};
  const int stack = signal_stack_flags();
  if (pthread_sigmask(SIG_BLOCK, nullptr, &blocked) != 0 || sigisemptyset(&blocked) == 0 ||
      (stack & SS_ONSTACK) != 0)
    return true;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction handling {};
    if (sigaction(number, nullptr, &handling) != 0 || (handling.sa_flags & SA_NODEFER) == 0)
      continue;
    if ((handling.sa_flags & SA_ONSTACK) == 0 || (stack & SS_DISABLE) != 0) return true;
  }
  return false;
}

}  // namespace lagline::recorder

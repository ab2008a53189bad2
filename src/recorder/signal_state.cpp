#include "recorder/signal_state.h"

#include <csignal>

#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"

namespace lagline::recorder {

bool on_signal_stack() {
  const KeepErrno keep;
  stack_t stack{};
  return !is_hands_off() && sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

/// A handler runs with its signal blocked, unless it asked not to.
bool may_be_in_signal_handler() {
  sigset_t blocked{};
  if (pthread_sigmask(SIG_BLOCK, nullptr, &blocked) != 0 || sigisemptyset(&blocked) == 0 ||
      on_signal_stack())
    return true;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction handling {};
    if (sigaction(number, nullptr, &handling) == 0 && (handling.sa_flags & SA_NODEFER) != 0)
      return true;
  }
  return false;
}

}  // namespace lagline::recorder

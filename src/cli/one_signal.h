// What the calls on sets of signals need for a single one.
#pragma once

#include <csignal>
#include <ctime>
#include <optional>

namespace lagline::cli {

inline sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

/// Takes a blocked signal that is pending, or that comes within `patience`.
inline std::optional<siginfo_t> take_signal(int signal, timespec patience = {}) {
  const sigset_t wanted = set_of(signal);
  siginfo_t taken{};
  if (sigtimedwait(&wanted, &taken, &patience) != signal) return std::nullopt;
  return taken;
}

}  // namespace lagline::cli

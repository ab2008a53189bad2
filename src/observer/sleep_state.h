// What a sleeping thread sleeps in, from /proc/PID/task/TID/syscall.
#pragma once

#include <optional>
#include <string_view>

#include "format/sample_records.h"

namespace lagline::observer {

struct SleepState {
  /// -1 outside any system call, as in a page fault or when stopped.
  int64_t call = -1;
  uint64_t arguments[4] = {};
  uintptr_t sp = 0;
  uintptr_t pc = 0;

  bool operator==(const SleepState&) const = default;
};

/// Absent if the thread runs.
std::optional<SleepState> parse_sleep_state(std::string_view line);

/// Absent too if the kernel will not tell.
std::optional<SleepState> read_sleep_state(int32_t pid, int32_t tid);

/// As for a mutex or a read-write lock of glibc's. An idle thread seldom looks the same.
bool waits_for_mutex(const SleepState& state);

/// The thread that holds the mutex of glibc's for which it waits, or 0.
int32_t holder_of_mutex(int32_t pid, const SleepState& state);
bool reads_input(const SleepState& state);
/// What a process has as its standard input, such as "pipe:[1234]".
std::string input_of(int32_t pid);
/// Whether it waits for a person to type.
bool waits_at_terminal(int32_t pid, const SleepState& state);

format::Doing kind_of_sleep(int32_t pid, const SleepState& state);

}  // namespace lagline::observer

// The functions of libc that the recorder itself must hear of: those that end a process without
// its exit handlers, and the one that unloads code.
#include <alloca.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>

#include "recorder/lifecycle.h"
#include "recorder/next.h"

namespace lagline::recorder {
namespace {

using format::Ending;

using Words = char* const*;
constinit Next<void(int)> next_exit("_exit");
constinit Next<int(void*)> next_dlclose("dlclose");
constinit Next<int(const char*, Words, Words)> next_execve("execve");
constinit Next<int(const char*, Words, Words)> next_execvpe("execvpe");
constinit Next<int(const char*, Words)> next_execv("execv");
constinit Next<int(const char*, Words)> next_execvp("execvp");

[[gnu::constructor]] void find_next_functions() {
  next_exit.get();
  next_execve.get();
  next_execvpe.get();
  next_execv.get();
  next_execvp.get();
}

/// The observer writes the end once the exec has taken the mapping away.
template <class Function, class... Arguments>
int replace_process(Next<Function>& next, Arguments... arguments) {
  expect_exec(true);
  const int result = next.get()(arguments...);
  expect_exec(false);
  return result;
}

/// Calls `run` with the words of an execl-like call, and the list that follows them.
template <class Run>
int with_listed_words(const char* first, va_list& rest, Run run) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto* words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
  const int result = run(words);
  va_end(rest);
  return result;
}

[[noreturn]] void exit_at_once(int status) {
  finish_recording(Ending::immediate_exit, status & 0xFF);
  next_exit.get()(status);
  __builtin_unreachable();
}

}  // namespace

LAGLINE_EXPORT void _exit(int status) { exit_at_once(status); }
LAGLINE_EXPORT void _Exit(int status) noexcept { exit_at_once(status); }

LAGLINE_EXPORT int execve(const char* path, Words words, Words environment) noexcept {
  return replace_process(next_execve, path, words, environment);
}

LAGLINE_EXPORT int execvpe(const char* file, Words words, Words environment) noexcept {
  return replace_process(next_execvpe, file, words, environment);
}

LAGLINE_EXPORT int execv(const char* path, Words words) noexcept {
  return replace_process(next_execv, path, words);
}

LAGLINE_EXPORT int execvp(const char* file, Words words) noexcept {
  return replace_process(next_execvp, file, words);
}

LAGLINE_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_listed_words(first, rest, [&](Words words) { return execv(path, words); });
}

LAGLINE_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_listed_words(first, rest, [&](Words words) { return execvp(file, words); });
}

LAGLINE_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_listed_words(first, rest,
                           [&](Words words) { return execve(path, words, va_arg(rest, Words)); });
}

/// Another library may come to lie at the same addresses, and must not get this one's names.
LAGLINE_EXPORT int dlclose(void* library) noexcept {
  const int result = next_dlclose.get()(library);
  if (Recording* recording = active_recording()) {
    ++recording->live->code_generation;
    call_attention(*recording);
  }
  return result;
}

}  // namespace lagline::recorder

// The functions of libc that the recorder itself must hear of: those that end a process without
// its exit handlers, and the one that unloads code.
#include <alloca.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "recorder/lifecycle.h"

namespace lagline::recorder {
namespace {

using format::Ending;

/// The next definition in line. It is looked up at load time, since dlsym is not safe after vfork
/// or in a signal handler, and on demand for a library that gets to call it even earlier.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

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

/// An exec that succeeds takes the helper with it, and leaves the mapping to a salvage.
template <class Function, class... Arguments>
int replace_process(Next<Function>& next, Arguments... arguments) {
  Recording* recording = own_recording();
  if (recording != nullptr) recording->live->ending.set(Ending::exec);
  const int result = next.get()(arguments...);
  if (recording != nullptr) recording->live->ending.set(Ending::unknown);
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
    ++recording->code_generation;
    call_attention(*recording);
  }
  return result;
}

}  // namespace lagline::recorder

// The exported stdio functions. They count the call, and lend their name and caller to the system
// calls that it makes. Those for single characters are left alone: any wrapper would double them.
#include <cstdarg>
#include <cstring>

#include "probes/posix/descriptors.h"
#include "probes/posix/streams.h"
#include "recorder/calls.h"

namespace lagline::posix {
namespace {

/// How to tell the bytes that a call moved.
enum class Moved { none, items, returned, printed, text_returned, text_given, line_given };

template <Moved kMoved>
[[gnu::always_inline]] inline uint64_t bytes_moved(const Arguments& given, int at, Word result) {
  const bool failed = static_cast<int>(result) < 0;
  switch (kMoved) {
    case Moved::items:
      return result * given[at >= 2 ? at - 2 : 0];
    case Moved::returned:
      return static_cast<intptr_t>(result) > 0 ? result : 0;
    case Moved::printed:
      return failed ? 0 : static_cast<int>(result);
    case Moved::text_returned:
      return result != 0 ? std::strlen(reinterpret_cast<const char*>(result)) : 0;
    case Moved::text_given:
    case Moved::line_given:
      return failed ? 0 : std::strlen(given.pointer<char>(0)) + (kMoved == Moved::line_given);
    case Moved::none:
      break;
  }
  return 0;
}

[[gnu::noinline]] bool proves_to_be_file(int descriptor, Caller caller) {
  return file_of(descriptor, caller) != kForeign;
}

[[gnu::always_inline]] inline bool is_on_file(const FILE* stream, Caller caller) {
  const int descriptor = descriptor_of(stream);
  const Entry entry = entry_of(descriptor);
  return entry == kUnknown ? proves_to_be_file(descriptor, caller) : entry != kForeign;
}

[[gnu::always_inline]] inline Word as_stdio_call(Id id, Caller caller, auto call) {
  local.stdio_function = id;
  local.stdio_caller = caller;
  const Word result = call();
  local.stdio_caller.sp = 0;
  return result;
}

template <Moved kMoved>
[[gnu::always_inline]] inline Word use_stream(Id id, int at, const Arguments& given,
                                              Caller caller) {
  const FILE* stream = at == kStandardOutput ? stdout : given.pointer<FILE>(at);
  const auto call = [&] { return next(id)(given[0], given[1], given[2], given[3], given[4], 0); };
  if (!is_on_file(stream, caller)) return call();
  const Word result = as_stdio_call(id, caller, call);
  count_stdio(id, 1, bytes_moved<kMoved>(given, at, result));
  return result;
}

/// `print` calls the function that takes a va_list.
[[gnu::always_inline]] inline int print_to(Id id, const FILE* stream, Caller caller, auto print) {
  if (!is_on_file(stream, caller)) return print();
  const Word result = as_stdio_call(id, caller, print);
  count_stdio(id, 1, bytes_moved<Moved::printed>({}, 0, result));
  return static_cast<int>(result);
}

}  // namespace

#define IO_FUNCTION(...)
#define STDIO_FUNCTION(symbol, name, kind, at, bytes)                                        \
  LAGLINE_IO_EXPORT(Word, symbol, Word a, Word b, Word c, Word d, Word e) {                  \
    return use_stream<Moved::bytes>(Id::of_##symbol, at, {a, b, c, d, e}, LAGLINE_CALLER()); \
  }
#define STDIO_SPECIAL(...)
#include "probes/posix/functions.def"

/// The body of a function like printf, given the one that it goes on to and its first arguments.
#define LAGLINE_IO_PRINT(target, stream, ...)                                  \
  va_list values;                                                              \
  va_start(values, pattern);                                                   \
  const int result = print_to(Id::of_##target, stream, LAGLINE_CALLER(), [&] { \
    return call_with_list(next<void>(Id::of_##target), values, __VA_ARGS__);   \
  });                                                                          \
  va_end(values);                                                              \
  return result

template <class... Leading>
[[gnu::always_inline]] inline int call_with_list(void* function, va_list& values,
                                                 Leading... leading) {
  return reinterpret_cast<int (*)(Leading..., va_list)>(function)(leading..., values);
}

LAGLINE_IO_EXPORT(int, fprintf, FILE* stream, const char* pattern, ...) {
  LAGLINE_IO_PRINT(vfprintf, stream, stream, pattern);
}

LAGLINE_IO_EXPORT(int, __fprintf_chk, FILE* stream, int level, const char* pattern, ...) {
  LAGLINE_IO_PRINT(__vfprintf_chk, stream, stream, level, pattern);
}

LAGLINE_IO_EXPORT(int, printf, const char* pattern, ...) {
  LAGLINE_IO_PRINT(vprintf, stdout, pattern);
}

LAGLINE_IO_EXPORT(int, __printf_chk, int level, const char* pattern, ...) {
  LAGLINE_IO_PRINT(__vprintf_chk, stdout, level, pattern);
}

LAGLINE_IO_EXPORT(int, fclose, FILE* stream) {
  const int descriptor = descriptor_of(stream);
  const bool on_file =
      state() != nullptr && state()->started && is_on_file(stream, LAGLINE_CALLER());
  const Entry entry = entry_of(descriptor);
  const auto call = [&] { return next<int(FILE*)>(Id::of_fclose)(stream); };
  const auto result = static_cast<int>(as_stdio_call(Id::of_fclose, LAGLINE_CALLER(), call));
  if (on_file) count_stdio(Id::of_fclose, 1, 0);
  // A stream that is mapped, or comes from popen, has a table that we do not follow.
  if (entry_of(descriptor) == entry) forget(descriptor);
  return result;
}

}  // namespace lagline::posix

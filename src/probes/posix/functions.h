// The table of functions.def, and the way on to libc.
#pragma once

#include <atomic>

#include "format/io_records.h"
#include "recorder/recorder.h"

namespace lagline::posix {

using format::IoKind;

/// An integer or a pointer. Of an `int`, only the lower half means anything.
using Word = uintptr_t;

/// As they came in their registers. Those that the function does not take hold anything.
struct Arguments {
  Word words[6];

  Word operator[](int position) const { return words[position]; }
  int integer(int position) const { return static_cast<int>(words[position]); }
  template <class T>
  T* pointer(int position) const {
    return reinterpret_cast<T*>(words[position]);
  }
};

enum class Id : uint8_t {
#define IO_FUNCTION(symbol, ...) of_##symbol,
#define STDIO_FUNCTION(symbol, ...) of_##symbol,
#define STDIO_SPECIAL(symbol, ...) of_##symbol,
#include "probes/posix/functions.def"
  end,
};
inline constexpr size_t kFunctions = static_cast<size_t>(Id::end);
inline constexpr size_t kFirstStdio = static_cast<size_t>(Id::of_fread);

/// In place of a stream's position.
inline constexpr int kStandardOutput = -1;

struct Function {
  const char* symbol;
  recorder::Name name;
  int at;
  /// Only for stdio.
  IoKind kind;
};

[[gnu::visibility("hidden")]] extern const Function kFunctionTable[kFunctions];
[[gnu::visibility("hidden")]] extern std::atomic<void*> next_functions[kFunctions];

inline const Function& function_of(Id id) { return kFunctionTable[static_cast<size_t>(id)]; }

/// For a library that calls us before our constructor has run. Never null.
void* find_next(Id id);

/// The next definition in line.
template <class Signature = Word(Word, Word, Word, Word, Word, Word)>
[[gnu::always_inline]] inline Signature* next(Id id) {
  void* found = next_functions[static_cast<size_t>(id)].load(std::memory_order_relaxed);
  return reinterpret_cast<Signature*>(__builtin_expect(found != nullptr, true) ? found
                                                                               : find_next(id));
}

[[gnu::always_inline]] inline Word forward(Id id, const Arguments& given) {
  return next(id)(given[0], given[1], given[2], given[3], given[4], given[5]);
}

/// Begins the definition of an exported function. Its C++ name is not libc's, whose headers rename
/// and wrap these functions in ways that depend on the build's flags.
#define LAGLINE_IO_EXPORT(Result, symbol, ...)                         \
  LAGLINE_EXPORT Result lagline_io_##symbol(__VA_ARGS__) asm(#symbol); \
  Result lagline_io_##symbol(__VA_ARGS__)

}  // namespace lagline::posix

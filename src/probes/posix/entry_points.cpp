// The exported symbols of functions.def's IO_FUNCTION rows.
#include "probes/posix/calls.h"
#include "probes/posix/descriptor_calls.h"
#include "probes/posix/path_calls.h"
#include "recorder/linkage_versions.h"

namespace lagline::posix {
namespace {

template <Shape* kShape, Shape*... kOthers>
constexpr bool is_among() {
  return (std::is_same_v<std::integral_constant<Shape*, kShape>,
                         std::integral_constant<Shape*, kOthers>> ||
          ...);
}

/// Whether the call can jump straight on to libc, as one on a pipe or a socket does.
template <Shape* kShape>
[[gnu::always_inline]] inline bool passes(Word at) {
  if constexpr (is_among<kShape, reading, writing, syncing, on_descriptor>()) {
    return entry_of(static_cast<int>(at)) == kForeign;
  }
  // A signal stack may be set before recording starts.
  return state() == nullptr && !is_among<kShape, setting_signal_stack>();
}

}  // namespace

#define IO_ENTRY(exported, symbol, shape, at)                                             \
  LAGLINE_IO_EXPORT(Word, exported, Word a, Word b, Word c, Word d, Word e, Word f) {     \
    if (passes<shape>((at) == 0 ? a : b)) return next(Id::of_##symbol)(a, b, c, d, e, f); \
    return shape(Id::of_##symbol, {a, b, c, d, e, f}, LAGLINE_CALLER());                  \
  }
#define IO_FUNCTION(symbol, name, shape, at) IO_ENTRY(symbol, symbol, shape, at)
#if !__GLIBC_PREREQ(2, 34)
#define IO_SINCE(symbol, name, shape, at, minor)          \
  IO_ENTRY(lagline_versioned_##symbol, symbol, shape, at) \
  LAGLINE_EXPORT_FOR_GLIBC(minor, symbol, lagline_versioned_##symbol)
#endif
#define STDIO_FUNCTION(...)
#define STDIO_SPECIAL(...)
#include "probes/posix/functions.def"

}  // namespace lagline::posix

// Where CPython keeps what we read, on 64-bit Linux. All numbers are offsets in bytes.
// tests/python/test_layouts.py holds them against each version's own headers.
#pragma once

#include "python/memory.h"

namespace lagline::python {

inline constexpr int kOldestMinor = 9;
inline constexpr int kNewestMinor = 14;

/// The same in every version that we read.
inline constexpr size_t kObjectType = 8;
inline constexpr size_t kObjectSize = 16;
inline constexpr size_t kBytesData = 32;
inline constexpr size_t kTextState = 32;
inline constexpr size_t kTypeName = 24;
inline constexpr size_t kTypeFlags = 168;
inline constexpr size_t kGilHolder = 8;
inline constexpr size_t kGilLocked = 16;

struct Layout {
  /// Of Python 3.
  int minor = 0;
  /// `_PyRuntimeState`. Up to 3.11 it holds the GIL.
  struct {
    uint32_t interpreters, gil;
  } runtime = {};
  /// `PyInterpreterState`. From 3.12 it points to its GIL.
  struct {
    uint32_t next, threads, collecting, gil;
  } interpreter = {};
  /// `PyThreadState`. `id` is a `pthread_t` up to 3.11, and then the kernel's id.
  struct {
    uint32_t next, interpreter, id, frame;
    /// In 3.11 and 3.12 `frame` leads to a `_PyCFrame`, which has the frame here.
    uint32_t inner_frame;
  } thread = {};
  /// `PyFrameObject` up to 3.10, and then `_PyInterpreterFrame`. In 3.11 `owner` is `is_entry`.
  struct {
    uint32_t previous, code, instruction, owner;
  } frame = {};
  /// `PyCodeObject`. From 3.11 `name` is the qualified one, and the instructions lie within.
  struct {
    uint32_t name, file, first_line, lines, instructions;
  } code = {};
  /// Where the letters of a `str` begin: if all are ASCII, and otherwise.
  struct {
    uint32_t ascii, compact;
  } text = {};
};

/// For 3.9 to 3.12.
Layout fixed_layout(int minor);
/// From 3.13, `_PyRuntime` begins with a table of its offsets. Absent if that is not such a table.
std::optional<Layout> published_layout(Memory& memory, Address runtime, int minor);
/// For 3.13 and later.
bool is_free_threaded(Memory& memory, Address runtime);

}  // namespace lagline::python

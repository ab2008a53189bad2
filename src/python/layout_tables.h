// Where CPython keeps what we read, on 64-bit Linux. All numbers are offsets in bytes.
// tests/python/test_layouts.py holds them against each version's own headers. The CUDA probe reads
// its own thread's frames by them too, so this header needs no library.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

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

/// From this value of `owner` on, a frame only marks that native code has called the interpreter.
inline constexpr uint8_t kOwnedByNativeCode = 3;

inline constexpr Layout kFixedLayouts[] = {
    {.minor = 9,
     .runtime = {.interpreters = 32, .gil = 352},
     .interpreter = {.next = 0, .threads = 8, .collecting = 816},
     .thread = {.next = 8, .interpreter = 16, .id = 176, .frame = 24},
     .frame = {.previous = 24, .code = 32, .instruction = 104},
     .code = {.name = 112, .file = 104, .first_line = 40, .lines = 120},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 10,
     .runtime = {.interpreters = 32, .gil = 352},
     .interpreter = {.next = 0, .threads = 8, .collecting = 816},
     .thread = {.next = 8, .interpreter = 16, .id = 176, .frame = 24},
     .frame = {.previous = 24, .code = 32, .instruction = 96},
     .code = {.name = 112, .file = 104, .first_line = 40, .lines = 120},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 11,
     .runtime = {.interpreters = 40, .gil = 360},
     .interpreter = {.next = 0, .threads = 16, .collecting = 848},
     .thread = {.next = 8, .interpreter = 16, .id = 152, .frame = 56, .inner_frame = 8},
     .frame = {.previous = 48, .code = 32, .instruction = 56, .owner = 68},
     .code = {.name = 128, .file = 112, .first_line = 72, .lines = 136, .instructions = 184},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 12,
     .runtime = {.interpreters = 40},
     .interpreter = {.next = 0, .threads = 72, .collecting = 312, .gil = 384},
     .thread = {.next = 8, .interpreter = 16, .id = 144, .frame = 56, .inner_frame = 0},
     .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
     .code = {.name = 128, .file = 112, .first_line = 68, .lines = 136, .instructions = 192},
     .text = {.ascii = 40, .compact = 56}},
};

/// `_Py_DebugOffsets` is a row of 64-bit words, in a group for each structure. These are the words
/// at which the groups begin; each group's first word is the size of its structure.
struct OffsetGroups {
  size_t runtime, interpreter, thread, frame, code, text, collector;
  /// 3.14 has `threads_main` in the middle of the interpreter's group.
  size_t after_threads;
};
inline constexpr OffsetGroups kGroupsOf313 = {3, 6, 19, 28, 34, 67, 71, 10};
inline constexpr OffsetGroups kGroupsOf314 = {3, 6, 22, 31, 39, 77, 81, 11};
inline constexpr size_t kFreeThreadedWord = 2;

using OffsetTable = std::array<uint64_t, kGroupsOf314.collector + 2>;

/// For 3.9 to 3.12.
constexpr Layout fixed_layout(int minor) { return kFixedLayouts[minor - kOldestMinor]; }

/// From 3.13, `_PyRuntime` begins with a table of its offsets. Absent if this is not such a table.
inline std::optional<Layout> layout_in(const OffsetTable& table, int minor) {
  if (std::memcmp(table.data(), "xdebugpy", 8) != 0) return std::nullopt;
  const OffsetGroups& groups = minor == 13 ? kGroupsOf313 : kGroupsOf314;
  bool is_sound = true;
  const auto offset = [&](size_t group, size_t word) {
    constexpr uint64_t kLargestStructure = 1 << 24;
    is_sound &= table[word] <= std::min(table[group], kLargestStructure);
    return static_cast<uint32_t>(table[word]);
  };
  const auto member = [&](size_t group, size_t index) { return offset(group, group + index); };
  const uint32_t ascii = member(groups.text, 3);
  is_sound &= ascii > kTextState && ascii <= 256;
  const Layout layout = {
      .minor = minor,
      .runtime = {.interpreters = member(groups.runtime, 2)},
      .interpreter = {.next = member(groups.interpreter, 2),
                      .threads = member(groups.interpreter, 3),
                      .collecting = offset(groups.interpreter, groups.after_threads) +
                                    member(groups.collector, 1),
                      .gil = offset(groups.interpreter, groups.after_threads + 4)},
      .thread = {.next = member(groups.thread, 2),
                 .interpreter = member(groups.thread, 3),
                 .id = member(groups.thread, 6),
                 .frame = member(groups.thread, 4)},
      .frame = {.previous = member(groups.frame, 1),
                .code = member(groups.frame, 2),
                .instruction = member(groups.frame, 3),
                .owner = member(groups.frame, 5)},
      .code = {.name = member(groups.code, 3),
               .file = member(groups.code, 1),
               .first_line = member(groups.code, 5),
               .lines = member(groups.code, 4),
               .instructions = member(groups.code, 9)},
      .text = {.ascii = ascii, .compact = ascii + 16}};
  return is_sound ? std::optional(layout) : std::nullopt;
}

}  // namespace lagline::python

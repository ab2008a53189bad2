// One sample's call stack, on its way from the unwinder to the record.
#pragma once

#include <string_view>
#include <vector>

#include "format/sample_records.h"
#include "observer/stack_memory.h"

namespace lagline::observer {

struct StackFrame {
  /// The sampled instruction, or a return address; and the stack pointer within the frame.
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  /// As in `format::Spot`. A frame with a name is interpreted, and needs only the last three. Its
  /// text must last until the next sample.
  format::Frame frame;
  uint64_t function = 0;
  std::string_view name;
  std::string_view file;
  uint32_t line = 0;
};

struct Stack {
  /// Innermost first.
  std::vector<StackFrame> frames;
  /// The outermost frame has callers, which are not known.
  bool is_cut = true;
  format::Doing doing = format::Doing::running;
  /// Of `format::HitDetail::Flag`.
  uint8_t flags = 0;
  /// On perf's clock. An interpreter moves it to the moment at which it read its own frames.
  int64_t taken_ns = 0;
  /// What it sleeps on, or 0.
  uintptr_t futex = 0;
};

/// Knows the frames of an interpreter in the process.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  /// Its frames can only be read live, so while this holds the observer wakes at each sample.
  virtual bool is_present() = 0;
  /// Puts a thread's interpreted frames among its native ones. Returns false if they are torn; the
  /// sample is then dropped, and counted. A sample of the observer's own comes with no frames.
  virtual bool merge(int32_t tid, StackMemory& memory, Stack& stack) = 0;
};

}  // namespace lagline::observer

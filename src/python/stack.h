// What is read of one thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace lagline::python {

/// Both are the program's text, in UTF-8.
struct Function {
  std::string name;
  std::string file;
};

struct Frame {
  std::shared_ptr<const Function> function;
  uint32_t line = 0;
  /// Native code called it. Other frames run in the same native call as their caller.
  bool is_entry = false;
};

struct Stack {
  /// Innermost first. Empty if the thread runs no Python code.
  std::vector<Frame> frames;
  /// It has more frames, further out.
  bool is_cut = false;
  bool holds_gil = false;
  bool is_collecting = false;
  bool is_importing = false;
};

}  // namespace lagline::python

// Finds the Python in a process, and tells whether it can be read.
#pragma once

#include <string>

#include "python/layout.h"

namespace lagline::python {

/// A program or library in the process.
struct Image {
  /// Where its file's first byte is mapped.
  Address header = 0;
  std::string path;
};

struct Runtime {
  Layout layout;
  /// Of `_PyRuntime`, and of the types `code`, `str` and `bytes`.
  Address state = 0;
  Address code_type = 0;
  Address text_type = 0;
  Address bytes_type = 0;
  /// The function that runs bytecode, and the image that holds it.
  Extent loop;
  Extent image;
  /// That image is a program with Python linked in, and so holds other code too.
  bool shares_image = false;
  /// The program is not `python`, but calls it.
  bool is_embedded = false;
};

struct Search {
  std::optional<Runtime> runtime;
  /// Why the Python that is there cannot be read. Empty, with no runtime, if there is none.
  std::string problem;
};

/// Whether a file's name is that of an interpreter, such as `python3` or `libpython3.12.so.1.0`.
bool is_named_as_python(std::string_view path);

/// Takes the program first, and then the libraries that may be an interpreter.
Search find_runtime(Memory& memory, std::span<const Image> images);

}  // namespace lagline::python

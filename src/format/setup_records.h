// How a process was set up: type 111.
#pragma once

#include "format/records.h"

namespace lagline::format {

/// In the catalog.
struct Fact {
  static constexpr RecordType kType = RecordType{111};
  enum Kind : uint32_t {
    cpu_model = 1,
    /// The process's environment could be read. It has no text.
    environment = 2,
    /// "NAME=VALUE".
    variable = 3,
    /// Of the command line. Argument 0, the program, is left out.
    argument = 4,
    /// They follow. It has no text.
    arguments = 5,
  };
  uint32_t kind = 0;
  std::string_view text;

  void fields(auto&& visit) { visit(kind, text); }
};

}  // namespace lagline::format

// Decodes a code object's table of lines, which has one format in 3.9, one in 3.10 and one since.
#pragma once

#include <cstdint>
#include <span>

namespace lagline::python {

/// The line of the instruction at `offset` bytes. One that the compiler added, and that has no line
/// of its own, gets that of the instruction before it. 0 if the table makes no sense.
uint32_t line_at(int minor, std::span<const uint8_t> table, int32_t first_line, int64_t offset);

}  // namespace lagline::python

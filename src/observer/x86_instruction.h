// Finds where an x86-64 instruction ends. A byte alone does not tell whether it is a prefix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace lagline::observer {

/// Whether the last instruction of this code updates memory atomically. The code may begin within
/// an instruction, since decoding falls into step after a few.
bool ends_with_atomic_update(std::span<const uint8_t> code);

}  // namespace lagline::observer

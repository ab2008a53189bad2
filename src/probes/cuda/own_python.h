// Reads the calling thread's Python frames. Nobody else changes them, so that needs no GIL.
#pragma once

#include <span>
#include <string_view>

namespace lagline::cuda {

/// Whether the process has a CPython whose frames can be read. Call it before the others.
bool find_own_python();

struct OwnFrame {
  const char* code;
  /// Of its instruction, in bytes.
  int offset;
};

/// Innermost first. Only for the main thread: another's frames are freed as the interpreter ends.
std::span<OwnFrame> read_own_frames(std::span<OwnFrame> room);

/// The same for as long as the code lives, and most likely another for code made in its place.
uint64_t identity_of(const OwnFrame& frame);
/// UTF-8, in `room` if need be.
std::string_view function_of(const OwnFrame& frame, std::span<char> room);
std::string_view file_of(const OwnFrame& frame, std::span<char> room);
uint32_t line_of(const OwnFrame& frame);

}  // namespace lagline::cuda

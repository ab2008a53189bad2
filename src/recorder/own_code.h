// Tells the injected library's own code from the program's.
#pragma once

// The linker's marks for the start of this library and the end of its code.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace lagline::recorder {

inline bool is_own_code(const void* address) {
  return address >= __ehdr_start && address < __etext;
}

}  // namespace lagline::recorder

// Tells the injected library's own code from the program's.
#pragma once

// The linker's marks for the start of this library and the ends of its code and its data.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[], _end[];

namespace lagline::recorder {

inline bool is_own_code(const void* address) {
  return address >= __ehdr_start && address < __etext;
}

}  // namespace lagline::recorder

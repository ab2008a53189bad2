// A test program is a set of modes, of which its first argument picks one.
#pragma once

#include <lagline/regions.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

/// The argument after the mode, or "".
inline std::string argument;

inline void mark(const char* label, long times = 1) {
  for (long i = 0; i < times; ++i) {
    lagline_region_begin(label);
    lagline_region_end();
  }
}

inline void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(99);
}

inline int run_mode(int count, char** words, const std::map<std::string, void (*)()>& modes) {
  require(count > 1 && modes.contains(words[1]), "the first argument names a mode");
  argument = count > 2 ? words[2] : "";
  modes.at(words[1])();
  std::printf("%s done\n", words[1]);
  return 0;
}

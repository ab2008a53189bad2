// Folded stacks: a line for each call path, with its microseconds.
#include <fmt/format.h>

#include <cmath>

#include "analysis/derived/stacks.h"
#include "views/base/words.h"
#include "views/export/export.h"

namespace lagline::views {

void write_folded(const Export& job, std::FILE* out) {
  for (analysis::Stack& stack : analysis::stacks_of(job.result, job.with_idle_threads)) {
    for (std::string& frame : stack.frames) {
      frame = printable(frame);
      std::replace(frame.begin(), frame.end(), ';', ':');
    }
    const int64_t time_us = std::llround(stack.time_s * 1e6);
    if (time_us > 0) fmt::print(out, "{} {}\n", fmt::join(stack.frames, ";"), time_us);
  }
}

}  // namespace lagline::views

#include "analysis/base/cpu_list.h"

#include <algorithm>
#include <charconv>

namespace lagline::analysis {

Cpus cpus_in(std::string_view list) {
  constexpr int kMostCpus = 8192;
  Cpus cpus;
  const char* end = list.data() + list.size();
  for (const char* at = list.data(); at < end; ++at) {
    int first = 0;
    at = std::from_chars(at, end, first).ptr;
    int last = first;
    if (at < end && *at == '-') at = std::from_chars(at + 1, end, last).ptr;
    for (int cpu = std::max(first, 0); cpu <= std::min(last, kMostCpus); ++cpu) cpus.insert(cpu);
    if (at == end) break;
  }
  return cpus;
}

}  // namespace lagline::analysis

#include "analysis/model/io_profile.h"

#include <algorithm>

namespace lagline::analysis {
namespace {

/// Takes one letter, or a whole number, off the front. A # counts as a digit.
std::string_view take_path_token(std::string_view& path) {
  const size_t digits = std::min(path.find_first_not_of("0123456789#"), path.size());
  const std::string_view token = path.substr(0, std::max<size_t>(digits, 1));
  path.remove_prefix(token.size());
  return token;
}

}  // namespace

uint64_t IoSums::calls() const {
  uint64_t count = 0;
  for (const IoSum& sum : kinds) count += sum.count;
  return count;
}

double IoSums::time_s() const {
  double total_s = 0;
  for (const IoSum& sum : kinds) total_s += sum.time_s;
  return total_s;
}

void IoSums::add(const IoSums& other) {
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    kinds[kind].count += other.kinds[kind].count;
    kinds[kind].bytes += other.kinds[kind].bytes;
    kinds[kind].time_s += other.kinds[kind].time_s;
  }
  mpi_io = mpi_io || other.mpi_io;
}

std::optional<double> FileUse::bytes_per_s() const {
  const auto timed = [&](IoKind kind) {
    return sums.of(kind).bytes == 0 || sums.of(kind).time_s > 0;
  };
  if (sums.bytes() == 0 || !timed(IoKind::read) || !timed(IoKind::write)) return std::nullopt;
  return sums.bytes() / slowest_s;
}

std::string pattern_of(std::string_view path) {
  std::string pattern;
  while (!path.empty()) {
    const char first = take_path_token(path).front();
    pattern += first >= '0' && first <= '9' ? '#' : first;
  }
  return pattern;
}

std::string common_pattern(const std::vector<std::string_view>& paths) {
  std::vector<std::string_view> rests = paths;
  std::string pattern;
  while (!rests.empty() && !rests.front().empty()) {
    const std::string_view token = take_path_token(rests.front());
    bool same = true;
    for (size_t i = 1; i < rests.size(); ++i) same = take_path_token(rests[i]) == token && same;
    pattern += same ? token : "#";
  }
  return pattern;
}

}  // namespace lagline::analysis

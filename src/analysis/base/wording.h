// Numbers and ranks as words, for evidence and reports alike.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lagline::analysis {

/// Two or three digits and a unit: "9.1 s", "0.97 s", "12 ms".
std::string seconds_text(double seconds);
/// "49%".
std::string percent_text(double share);
/// "12,345".
std::string count_text(double count);
/// "4.2 MB".
std::string bytes_text(double bytes);
/// Sorted numbers as "0-3,8". Beyond `most` ranges, the rest becomes "...".
std::string ranges_text(const std::vector<int>& numbers, size_t most = 6);
/// "rank 1" or "ranks 0-3,8".
std::string ranks_text(const std::vector<int>& ranks);
/// "thread 1" or "threads 0-3,8".
std::string threads_text(const std::vector<int>& threads);
/// The id of a communicator of NCCL or Gloo, as eight hexadecimal digits.
std::string context_text(uint32_t context);

}  // namespace lagline::analysis

#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace lagline::fatbin {

/// A file that cannot be read, or damage in one. `what()` is one line, safe to print:
/// "FILE: offset 0x1a0: CAUSE".
class Error : public std::runtime_error {
 public:
  Error(const std::string& path, std::optional<uint64_t> offset, const std::string& cause);

  /// Where in the file the damage is; nothing if the file as a whole is at fault.
  std::optional<uint64_t> offset() const { return offset_; }

 private:
  std::optional<uint64_t> offset_;
};

}  // namespace lagline::fatbin

#include "fatbin/error.h"

#include <charconv>

#include "fatbin/names.h"

namespace lagline::fatbin {
namespace {

std::string offset_prefix(std::optional<uint64_t> offset) {
  if (!offset) return "";
  char digits[16];
  char* end = std::to_chars(digits, digits + sizeof digits, *offset, 16).ptr;
  return "offset 0x" + std::string(digits, end) + ": ";
}

}  // namespace

Error::Error(const std::string& path, std::optional<uint64_t> offset, const std::string& cause)
    : std::runtime_error(printable(path + ": " + offset_prefix(offset) + cause)), offset_(offset) {}

}  // namespace lagline::fatbin

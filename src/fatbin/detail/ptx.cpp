#include "fatbin/detail/ptx.h"

#include <algorithm>

namespace lagline::fatbin::detail {
namespace {

/// Splits PTX into words and single marks, without comments and strings.
class PtxTokens {
 public:
  explicit PtxTokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    skip_blanks();
    size_t length = 0;
    while (length < rest_.size() && is_word(rest_[length])) ++length;
    const std::string_view token = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

  /// Passes over the rest of a block whose "{" has been read. Nearly all of PTX is in blocks.
  void skip_block() {
    for (size_t depth = 1; depth > 0 && !rest_.empty();) {
      const char* mark = std::find_if(rest_.begin(), rest_.end(), [](char c) {
        return c == '{' || c == '}' || c == '/' || c == '"';
      });
      rest_.remove_prefix(mark - rest_.begin());
      if (rest_.empty() || skip_comment_or_string()) continue;
      if (*mark == '{') ++depth;
      if (*mark == '}') --depth;
      rest_.remove_prefix(1);
    }
  }

 private:
  static bool is_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c == '%' || c == '.';
  }

  bool skip_between(std::string_view open, std::string_view close) {
    if (!rest_.starts_with(open)) return false;
    const size_t end = rest_.find(close, open.size());
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + close.size());
    return true;
  }

  bool skip_comment_or_string() {
    return skip_between("//", "\n") || skip_between("/*", "*/") || skip_between("\"", "\"");
  }

  void skip_blanks() {
    do {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    } while (skip_comment_or_string());
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Arch> ptx_arch(std::string_view text) {
  PtxTokens tokens(text);
  if (tokens.next() != ".version") return std::nullopt;
  tokens.next();
  if (tokens.next() != ".target") return std::nullopt;
  return parse_arch(tokens.next());
}

std::vector<Kernel> ptx_kernels(std::string_view text) {
  std::vector<Kernel> kernels;
  PtxTokens tokens(text);
  // A kernel is defined if its body comes before the next ";". Otherwise it is only declared.
  std::string_view pending;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".entry") {
      pending = tokens.next();
    } else if (token == ".pragma") {
      tokens.next();  // Its own ";".
    } else if (token == ";") {
      pending = {};
    } else if (token == "{") {
      if (!pending.empty()) kernels.push_back({std::string(pending), std::nullopt});
      pending = {};
      tokens.skip_block();
    }
  }
  return kernels;
}

}  // namespace lagline::fatbin::detail

#include "views/base/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace lagline::views {
namespace {

/// East Asian scripts and pictographs take two columns.
size_t columns_of_code(char32_t code) {
  const bool wide = (code >= 0x1100 && code <= 0x115F) || (code >= 0x2E80 && code <= 0xD7A3) ||
                    (code >= 0xF900 && code <= 0xFAFF) || (code >= 0xFF00 && code <= 0xFF60) ||
                    code >= 0x1F300;
  return wide ? 2 : 1;
}

bool is_cpp_name(std::string_view text) {
  constexpr size_t kLongestBytes = 16 << 10;
  return text.size() <= kLongestBytes &&
         (text.find("::") != std::string_view::npos || text.starts_with("void ")) &&
         text.find('/') == std::string_view::npos;
}

/// Without a return type, parameters, unnamed namespaces, and the scopes of template arguments.
std::string bare_name(std::string_view text) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  if (text.starts_with("void ")) text.remove_prefix(sizeof "void");
  std::string name;
  size_t parameters = 0;
  for (int depth = 0; !text.empty();) {
    if (text.starts_with(kUnnamed)) {
      text.remove_prefix(kUnnamed.size());
    } else if (depth > 0 && text.starts_with("::") && std::isalnum(name.back() & 0xFF) != 0) {
      name.erase(name.find_last_of("<(, *&:") + 1);
      text.remove_prefix(2);
    } else {
      if (depth == 0 && text[0] == '(') parameters = name.size();
      depth += (text[0] == '<' || text[0] == '(') - (text[0] == '>' || text[0] == ')');
      name += text[0];
      text.remove_prefix(1);
    }
  }
  const bool has_parameters = parameters > 0 && name.ends_with(')') &&
                              name[parameters - 1] != ' ' && !name.ends_with("operator()");
  return has_parameters ? name.substr(0, parameters) : name;
}

/// Writes `<..>` for template arguments below the first `levels`.
std::string with_template_levels(std::string_view text, int levels) {
  std::string name;
  int depth = 0;
  for (const char letter : text) {
    depth -= letter == '>' && depth > 0 ? 1 : 0;
    if (depth <= levels) name += letter;
    if (letter == '<' && depth++ == levels) name += "..";
  }
  return name;
}

/// Drops what says least, until the name fits or only the last two of its scopes are left.
std::string simplify_to_fit(std::string_view text, size_t columns) {
  std::string name = bare_name(text);
  while (name.size() > columns) {
    const size_t plain = name.find_first_of("<( ");
    const size_t scope = name.find("::");
    // A function's template arguments say more than its scope; a method needs its class.
    const size_t kept = name.ends_with('>') || scope >= plain ? scope : name.find("::", scope + 2);
    if (kept >= plain) break;
    name.erase(0, scope + 2);
  }
  for (int levels = 2; levels >= (name.ends_with('>') ? 1 : 0); --levels) {
    if (columns_of(name) > columns) name = with_template_levels(name, levels);
  }
  return name;
}

}  // namespace

size_t columns_of(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    columns += columns_of_code(character.code);
    text.remove_prefix(character.bytes);
  }
  return columns;
}

std::string_view start_within(std::string_view text, size_t columns) {
  size_t end = 0;
  for (size_t used = 0; end < text.size();) {
    const Character character = first_character(text.substr(end));
    used += columns_of_code(character.code);
    if (used > columns) break;
    end += character.bytes;
  }
  return text.substr(0, end);
}

std::string shorten(std::string_view whole, size_t columns) {
  if (columns_of(whole) <= columns) return std::string(whole);
  const std::string simpler = is_cpp_name(whole) ? simplify_to_fit(whole, columns) : "";
  const std::string_view text = simpler.empty() ? whole : simpler;
  const size_t width = columns_of(text);
  if (width <= columns) return std::string(text);
  // A template's first arguments tell its instances apart more often than its last.
  if (!simpler.empty() && text.ends_with('>') && columns >= 6) {
    return fmt::format("{}..", start_within(text, columns - 2));
  }
  if (columns < 6) return std::string(start_within(text, columns));
  const size_t head = (columns - 2) / 3;
  const size_t tail = columns - 2 - head;
  std::string_view end = text.substr(start_within(text, width - tail).size());
  if (columns_of(end) > tail) end.remove_prefix(first_character(end).bytes);
  return fmt::format("{}..{}", start_within(text, head), end);
}

std::string joined(const std::vector<std::string>& parts, std::string_view between) {
  return fmt::format("{}", fmt::join(parts, between));
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string change_text(double seconds) {
  if (std::abs(seconds) < 1e-6) return "0 s";
  return (seconds < 0 ? "-" : "+") + seconds_text(std::abs(seconds));
}

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string brief_text(const analysis::Where& where) {
  if (!where.label.empty()) return where.label;
  return where.function.empty() ? where.call : where.function;
}

std::string full_text(const analysis::Where& where) {
  std::vector<std::string> parts;
  if (!where.label.empty()) parts.push_back(where.label);
  std::string code = where.function;
  if (!where.file.empty()) {
    const std::string file = file_name(where.file);
    code += where.line > 0 ? fmt::format(" ({}:{})", file, where.line) : fmt::format(" ({})", file);
  }
  if (!where.call.empty()) code = code.empty() ? where.call : where.call + " from " + code;
  if (!code.empty()) parts.push_back(code);
  if (!where.after.empty() && !where.before.empty() && where.after != where.label) {
    parts.push_back(fmt::format("between {} and {}", where.after, where.before));
  }
  return joined(parts, ", ");
}

std::string frame_text(const analysis::Frame& frame) {
  return frame.line > 0 ? fmt::format("{}:{}", frame.name(), frame.line) : frame.name();
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./+,:@%=").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

}  // namespace lagline::views

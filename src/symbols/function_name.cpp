#include "symbols/function_name.h"

#include "fatbin/names.h"

namespace lagline::symbols {
namespace {

/// Scans leftwards from `end` for `wanted` outside any brackets.
size_t find_outside_brackets(const std::string& text, size_t end, char wanted) {
  int depth = 0;
  for (size_t at = end; at-- > 0;) {
    if (depth == 0 && text[at] == wanted) return at;
    if (text[at] == ')' || text[at] == '>') ++depth;
    if (text[at] == '(' || text[at] == '<') --depth;
  }
  return std::string::npos;
}

std::string without_signature(std::string name) {
  const size_t close = name.rfind(')');
  if (close == std::string::npos) return name;
  const size_t open = find_outside_brackets(name, close, '(');
  if (open == std::string::npos || open == 0) return name;
  name.resize(open);
  // Only a template's name has its return type before it.
  if (name.ends_with('>') && name.find("operator") == std::string::npos) {
    name.erase(0, find_outside_brackets(name, name.size(), ' ') + 1);
  }
  return name;
}

}  // namespace

std::string function_name(const std::string& symbol) {
  std::string plain = symbol.substr(0, symbol.find_first_of(".@", 1));
  if (std::string demangled = fatbin::demangle(plain); demangled != plain) {
    return without_signature(std::move(demangled));
  }
  // gfortran's __module_MOD_procedure.
  const size_t infix = plain.find("_MOD_");
  if (plain.starts_with("__") && infix != std::string::npos && infix > 2) {
    return plain.substr(2, infix - 2) + "::" + plain.substr(infix + 5);
  }
  return plain;
}

}  // namespace lagline::symbols

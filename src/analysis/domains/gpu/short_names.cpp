#include "analysis/domains/gpu/short_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace lagline::analysis {
namespace {

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// The language's own words, and the wrappers that most of a library's kernels share.
bool says_nothing(std::string_view word) {
  constexpr std::string_view kWords[] = {
      "anonymous",     "namespace", "void",       "bool",        "char",
      "short",         "int",       "long",       "unsigned",    "signed",
      "float",         "double",    "const",      "true",        "false",
      "lambda",        "operator",  "array",      "Array",       "Half",
      "BFloat16",      "ReduceOp",  "OpaqueType", "ParallelFor", "ParallelReduce",
      "TensorIterator"};
  constexpr std::string_view kBeginnings[] = {
      "gpu_kernel",    "TensorIteratorBase", "TensorList",     "BinaryFunctor",
      "AUnaryFunctor", "BUnaryFunctor",      "func_wrapper_t", "__"};
  return std::isdigit(static_cast<unsigned char>(word.front())) != 0 ||
         std::ranges::count(kWords, word) > 0 ||
         std::ranges::any_of(kBeginnings, [&](auto each) { return word.starts_with(each); });
}

std::string_view without_filler(std::string_view word) {
  for (const std::string_view end : {"Functor", "Impl", "Kernel", "CUDA"}) {
    if (word.size() > end.size() && word.ends_with(end)) word.remove_suffix(end.size());
  }
  return word;
}

}  // namespace

std::string short_kernel_name(std::string_view name) {
  std::string_view own, argument;
  int depth = 0;
  for (size_t at = 0; at < name.size();) {
    constexpr std::string_view kAnonymous = "(anonymous namespace)";
    const std::string_view rest = name.substr(at);
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(rest, is_in_word) - rest.begin());
    if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size();
    } else if (length > 0) {
      const std::string_view word = rest.substr(0, length);
      if (depth == 0) std::tie(own, argument) = std::pair(word, "");
      const bool is_scope = rest.substr(length).starts_with("::");
      if (depth > 0 && argument.empty() && !is_scope && !says_nothing(word)) argument = word;
      at += length;
    } else if (rest[0] == '(' && depth == 0) {
      break;
    } else {
      depth += rest[0] == '<' ? 1 : rest[0] == '>' ? -1 : 0;
      ++at;
    }
  }
  if (own.empty() || name.find_first_of("<(") == name.npos) return std::string(name);
  return argument.empty() ? std::string(own) : fmt::format("{}<{}>", own, without_filler(argument));
}

}  // namespace lagline::analysis

#include <cxxabi.h>

#include <charconv>
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <optional>

#include "fatbin/names.h"

#ifdef LAGLINE_HAS_LIBIBERTY
#define HAVE_DECL_BASENAME 1  // Else libiberty declares a basename that clashes with glibc's.
#include <demangle.h>
#endif

namespace lagline::fatbin {
namespace {

/// With -rdc, nvcc makes a static kernel unique by the prefix "__nv_static_N_", N characters
/// and "_".
std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view kPrefix = "__nv_static_";
  if (!symbol.starts_with(kPrefix)) return symbol;
  size_t length = 0;
  const char* digits_end =
      std::from_chars(symbol.data() + kPrefix.size(), symbol.data() + symbol.size(), length).ptr;
  const std::string_view rest = symbol.substr(digits_end - symbol.data());
  return length < rest.size() && length + 2 < rest.size() ? rest.substr(length + 2) : symbol;
}

#ifdef LAGLINE_HAS_LIBIBERTY

/// The demangler works on the stack, with about 100 bytes for each character.
constexpr size_t kMaxSymbolBytes = 16 << 10;
/// Back-references let a short symbol stand for gigabytes.
constexpr size_t kMaxNameBytes = 256 << 10;

struct DemangledName {
  std::string text;
  std::jmp_buf too_long;
};

/// The demangler is C and allocates nothing, so it can be left by a jump.
bool demangle_into(const char* symbol, DemangledName& name) {
  const auto append = [](const char* piece, size_t size, void* target) {
    auto& growing = *static_cast<DemangledName*>(target);
    if (growing.text.append(piece, size).size() > kMaxNameBytes) std::longjmp(growing.too_long, 1);
  };
  if (setjmp(name.too_long) != 0) return false;
  constexpr int kOptions = DMGL_PARAMS | DMGL_TYPES | DMGL_NO_RECURSE_LIMIT;
  return cplus_demangle_v3_callback(symbol, kOptions, append, &name) != 0;
}

/// `symbol` must be followed by a NUL.
std::optional<std::string> cpp_name(std::string_view symbol) {
  DemangledName name;
  if (symbol.size() > kMaxSymbolBytes || !demangle_into(symbol.data(), name)) return std::nullopt;
  return std::move(name.text);
}

#else

/// The C++ runtime refuses symbols over 1,024 characters, which templates often reach.
std::optional<std::string> cpp_name(std::string_view symbol) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.data(), nullptr, nullptr, nullptr), std::free);
  return text ? std::optional<std::string>(text.get()) : std::nullopt;
}

#endif

}  // namespace

std::string demangle(const std::string& symbol) {
  const std::string_view name = without_static_prefix(symbol);
  // The demangler also reads types: it would turn a kernel called "f" into "float".
  return name.starts_with("_Z") ? cpp_name(name).value_or(symbol) : symbol;
}

}  // namespace lagline::fatbin

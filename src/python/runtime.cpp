#include "python/runtime.h"

#include <algorithm>
#include <vector>

#include "python/exports.h"

namespace lagline::python {
namespace {

/// Looks symbols up as the loader does: a program may hold its own copy of a library's variable.
class Scope {
 public:
  Scope(Memory& memory, std::span<const Image> images) {
    for (const Image& image : images) exports_.emplace_back(memory, image.header);
  }

  std::optional<size_t> index_of(std::string_view name) const {
    for (size_t index = 0; index < exports_.size(); ++index) {
      if (exports_[index].find(name)) return index;
    }
    return std::nullopt;
  }

  Extent find(std::string_view name) const {
    for (const Exports& exports : exports_) {
      if (const auto found = exports.find(name)) return *found;
    }
    return {};
  }

  Extent extent_of(size_t index) const { return exports_[index].extent(); }
  bool has(std::string_view name) const { return index_of(name).has_value(); }

 private:
  std::vector<Exports> exports_;
};

/// Of Python 3; 0 for anything before 3.9.
int minor_version(Memory& memory, const Scope& scope) {
  if (const Extent version = scope.find("Py_Version"); version.begin != 0) {
    const uint64_t hex = memory.value_at<uint64_t>(version.begin).value_or(0);
    return hex >> 24 == 3 ? static_cast<int>(hex >> 16 & 0xFF) : 0;
  }
  // Each of these functions came with that version.
  return scope.has("Py_NewRef") ? 10 : scope.has("PyFrame_GetBack") ? 9 : 0;
}

/// False in a build whose objects have another head, as with `--with-trace-refs`.
bool is_type_named(Memory& memory, Address type, std::string_view name) {
  std::string found(name.size(), '\0');
  const auto text = memory.value_at<Address>(type + kTypeName);
  return text && memory.copy({*text, found.size()}, found.data()) && found == name;
}

Search refusal(std::string problem) { return {std::nullopt, std::move(problem)}; }

}  // namespace

bool is_named_as_python(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  for (const std::string_view start : {"python", "pypy"}) {
    if (!name.starts_with(start)) continue;
    const std::string_view rest = name.substr(start.size());
    return rest.empty() || rest[0] == '-' || (rest[0] >= '0' && rest[0] <= '9');
  }
  return false;
}

Search find_runtime(Memory& memory, std::span<const Image> images) {
  const Scope scope(memory, images);
  if (scope.has("pypy_main_startup")) return refusal("it is PyPy, and only CPython can be read");
  const std::optional<size_t> owner = scope.index_of("Py_GetVersion");
  if (!owner) return {};
  const int minor = minor_version(memory, scope);
  const std::string version = "Python 3." + std::to_string(minor);
  if (minor < kOldestMinor || minor > kNewestMinor) {
    return refusal("it is " + (minor < kOldestMinor ? "older than Python 3.9" : version) +
                   ", and only 3.9 to 3.14 can be read");
  }
  Runtime runtime{.state = scope.find("_PyRuntime").begin,
                  .code_type = scope.find("PyCode_Type").begin,
                  .text_type = scope.find("PyUnicode_Type").begin,
                  .bytes_type = scope.find("PyBytes_Type").begin,
                  .loop = scope.find("_PyEval_EvalFrameDefault"),
                  .image = scope.extent_of(*owner),
                  .shares_image = !is_named_as_python(images[*owner].path),
                  .is_embedded = !is_named_as_python(images[0].path)};
  if (runtime.state == 0) return refusal("this " + version + " does not export _PyRuntime");
  if (minor >= 13 && is_free_threaded(memory, runtime.state)) {
    return refusal("it is a free-threaded " + version + ", which cannot be read");
  }
  const std::optional<Layout> layout =
      minor >= 13 ? published_layout(memory, runtime.state, minor) : fixed_layout(minor);
  if (!layout || !is_type_named(memory, runtime.code_type, "code") ||
      !is_type_named(memory, runtime.text_type, "str") ||
      !is_type_named(memory, runtime.bytes_type, "bytes")) {
    return refusal("this build of " + version + " lays its objects out in an unknown way");
  }
  runtime.layout = *layout;
  return {runtime, {}};
}

}  // namespace lagline::python

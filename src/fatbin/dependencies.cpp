#include "fatbin/dependencies.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <set>

#include "fatbin/detail/elf_file.h"
#include "fatbin/detail/loader_data.h"
#include "fatbin/detail/map_file.h"

namespace lagline::fatbin {
namespace {

struct LoadedObject {
  std::string path;
  /// What $ORIGIN stands for.
  std::string folder;
  detail::DynamicInfo info;
  /// The object that first needed this one.
  const LoadedObject* parent = nullptr;
};

/// Replaces $NAME and ${NAME}.
std::string substitute(std::string text, const std::string& name, const std::string& value) {
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    size_t length = 0;
    if (text.compare(at + 1, name.size() + 2, "{" + name + "}") == 0) {
      length = name.size() + 3;
    } else if (text.compare(at + 1, name.size(), name) == 0) {
      const auto next = static_cast<unsigned char>(text[at + 1 + name.size()]);
      if (!std::isalnum(next) && next != '_') length = name.size() + 1;
    }
    if (length != 0) text.replace(at, length, value);
    at += length != 0 ? value.size() : 1;
  }
  return text;
}

std::string platform_of(uint16_t machine) {
  return machine == EM_AARCH64 ? "aarch64" : machine == EM_PPC64 ? "powerpc64le" : "x86_64";
}

class Loader {
 public:
  explicit Loader(const LoaderSettings& settings) : settings_(settings) {
    try {
      cache_ = detail::read_loader_cache(detail::map_file(settings.cache_path)->text());
    } catch (const Error&) {
      cache_.clear();  // A system need not have a cache.
    }
  }

  Dependencies follow(const std::string& path) {
    const auto file = detail::map_file(path);
    if (!detail::is_elf64(file->text())) return {};
    add(path, *file, nullptr);
    platform_ = platform_of(objects_.front().info.machine);
    // Breadth first; the list grows on the way.
    for (size_t next = 0; next < objects_.size();) {
      const LoadedObject& object = objects_[next++];
      for (const std::string& name : object.info.needed) resolve(name, object);
    }
    return std::move(result_);
  }

 private:
  void add(const std::string& path, const detail::MappedFile& file, const LoadedObject* parent) {
    if (!files_.insert(file.identity()).second) return;
    LoadedObject& object = objects_.emplace_back(LoadedObject{path, "", {}, parent});
    try {
      object.info = detail::read_dynamic_info(file.text());
    } catch (const detail::Damage& damage) {
      result_.problems.emplace_back(path, damage.offset, damage.what());
    }
    // A program's $ORIGIN is where it really is. A library's is where it was found.
    const bool resolve_links = parent == nullptr && object.info.is_program;
    object.folder =
        (resolve_links ? std::filesystem::canonical(path) : std::filesystem::absolute(path))
            .parent_path();
    if (!object.info.soname.empty()) loaded_names_.insert(object.info.soname);
    if (parent != nullptr) result_.libraries.push_back(path);
  }

  void resolve(const std::string& name, const LoadedObject& object) {
    if (loaded_names_.contains(name)) return;
    for (const std::string& path : candidates(name, object)) {
      if (!try_library(path, object)) continue;
      if (name.find('$') == std::string::npos) loaded_names_.insert(name);
      return;
    }
    if (missing_names_.insert(name).second) result_.missing.push_back({name, object.path});
  }

  /// The loader passes over a library that was built for another machine.
  bool try_library(const std::string& path, const LoadedObject& parent) {
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) return false;
    try {
      const auto file = detail::map_file(path);
      if (!detail::is_elf64(file->text()) || file->text().size() < sizeof(Elf64_Ehdr) ||
          detail::load<Elf64_Ehdr>(file->text().data()).e_machine != parent.info.machine) {
        return false;
      }
      add(path, *file, &parent);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// Where a library may be, in the order of ld.so(8).
  std::vector<std::string> candidates(const std::string& name, const LoadedObject& object) const {
    if (name.find('/') != std::string::npos) return expand(name, object);
    std::vector<std::string> paths;
    const auto search = [&](std::string_view list, const char* separators,
                            const LoadedObject& owner) {
      for (size_t start = 0; !list.empty() && start <= list.size();) {
        const size_t end = std::min(list.find_first_of(separators, start), list.size());
        const std::string entry(end == start ? "." : list.substr(start, end - start));
        for (const std::string& folder : expand(entry, owner)) {
          paths.push_back(std::filesystem::path(folder) / name);
        }
        start = end + 1;
      }
    };
    for (const LoadedObject* owner = &object; owner != nullptr && !object.info.runpath;
         owner = owner->parent) {
      search(owner->info.rpath.value_or(""), ":", *owner);
    }
    search(settings_.library_path, ":;", objects_.front());
    search(object.info.runpath.value_or(""), ":", object);

    const bool use_system = !object.info.shuns_system_folders;
    for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry) {
      const std::string& path = entry->second;
      if (use_system || !(path.starts_with("/lib") || path.starts_with("/usr/lib"))) {
        paths.push_back(path);
      }
    }
    if (use_system) search("/$LIB:/usr/$LIB", ":", object);
    return paths;
  }

  /// $LIB differs between distributions, so each of its values is tried.
  std::vector<std::string> expand(const std::string& entry, const LoadedObject& owner) const {
    std::vector<std::string> paths;
    for (const std::string& lib :
         {"lib/" + platform_ + "-linux-gnu", std::string("lib64"), std::string("lib")}) {
      const std::string path = substitute(
          substitute(substitute(entry, "LIB", lib), "PLATFORM", platform_), "ORIGIN", owner.folder);
      if (paths.empty() || paths.back() != path) paths.push_back(path);
    }
    return paths;
  }

  const LoaderSettings& settings_;
  std::multimap<std::string, std::string> cache_;
  std::string platform_;
  std::deque<LoadedObject> objects_;
  std::set<detail::MappedFile::Identity> files_;
  std::set<std::string> loaded_names_;
  std::set<std::string> missing_names_;
  Dependencies result_;
};

}  // namespace

LoaderSettings LoaderSettings::from_environment() {
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  return {library_path == nullptr ? "" : library_path};
}

Dependencies find_dependencies(const std::string& path, const LoaderSettings& settings) {
  return Loader(settings).follow(path);
}

}  // namespace lagline::fatbin

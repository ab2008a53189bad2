#include "fatbin/program.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace lagline::fatbin {
namespace {

bool names_source(std::string_view identifier, std::string_view wanted) {
  if (wanted.empty() || !identifier.ends_with(wanted)) return false;
  identifier.remove_suffix(wanted.size());
  return identifier.empty() || identifier.ends_with('/');
}

/// Appends the images of a file that the driver would load. Cubins come first, since their names
/// are cheap to read.
void append_loadable(const Binary& binary, Scope scope, unsigned sm, bool force_jit,
                     std::vector<Location>& locations) {
  std::vector<Location> loadable;
  bool must_relink = false;
  for (const Container& container : binary.containers()) {
    if (scope == Scope::kEverywhere && container.origin != Origin::kEmbedded) continue;
    const Image* image = best_image(container, sm, force_jit);
    if (image != nullptr) loadable.push_back({&binary, &container, image});
    must_relink |= image == nullptr && container.origin == Origin::kRegistered;
  }
  const auto is_prelinked = [](const Location& location) {
    return location.container->origin == Origin::kPrelinked;
  };
  if (!must_relink) std::erase_if(loadable, is_prelinked);
  std::stable_sort(loadable.begin(), loadable.end(), [&](const Location& a, const Location& b) {
    return std::pair(is_prelinked(a), a.needs_jit()) < std::pair(is_prelinked(b), b.needs_jit());
  });
  locations.insert(locations.end(), loadable.begin(), loadable.end());
}

}  // namespace

/// A search goes through the sections of all files, then through the other data of all files. It
/// stops at the first match, and the next search for that GPU goes on from there.
class Program::Search {
 public:
  Search(std::vector<std::string> paths, SearchSettings settings)
      : paths_(std::move(paths)), settings_(settings) {}

  std::optional<KernelLocation> find_kernel(std::string_view symbol, unsigned sm) {
    Progress& progress = progress_by_sm_[sm];
    const std::vector<size_t>& holders = progress.holders[std::hash<std::string_view>()(symbol)];
    for (size_t tried = 0;;) {
      for (; tried < holders.size(); ++tried) {
        const Location& location = progress.locations[holders[tried]];
        for (const Kernel& kernel : kernels_at(location)) {
          if (kernel.symbol == symbol) return KernelLocation{location, kernel};
        }
      }
      if (!reach(progress, progress.locations_named, sm)) return std::nullopt;
      read_next_names(progress);
    }
  }

  std::optional<Location> find_source(std::string_view identifier, unsigned sm) {
    Progress& progress = progress_by_sm_[sm];
    for (size_t index = 0; reach(progress, index, sm); ++index) {
      for (const Image& image : progress.locations[index].container->images) {
        if (names_source(image.identifier, identifier)) return progress.locations[index];
      }
    }
    return std::nullopt;
  }

  size_t unpack_count() const {
    size_t count = 0;
    for (const std::optional<Binary>& binary : binaries_)
      count += binary ? binary->unpack_count() : 0;
    return count;
  }

  std::vector<Error> problems;

 private:
  struct Progress {
    size_t steps_done = 0;
    std::vector<Location> locations;
    size_t locations_named = 0;
    /// Indices into `locations`, by the hash of a symbol: the names themselves run to many MB.
    std::unordered_map<size_t, std::vector<size_t>> holders;
  };

  Scope scope_of(size_t step) const {
    return step < paths_.size() ? Scope::kSections : Scope::kEverywhere;
  }

  /// Opens files until `progress.locations[index]` exists. Returns whether it does.
  bool reach(Progress& progress, size_t index, unsigned sm) {
    while (index >= progress.locations.size() && progress.steps_done < binaries_.size()) {
      const size_t step = progress.steps_done++;
      if (step == steps_opened_) open_next();
      if (!binaries_[step]) continue;
      append_loadable(*binaries_[step], scope_of(step), sm, settings_.force_jit,
                      progress.locations);
    }
    return index < progress.locations.size();
  }

  void open_next() {
    const size_t step = steps_opened_++;
    const size_t file = step % paths_.size();
    if (step != file && !binaries_[file]) return;
    try {
      const Binary& binary = binaries_[step].emplace(Binary::open(paths_[file], scope_of(step)));
      if (step != file) return;
      problems.insert(problems.end(), binary.problems().begin(), binary.problems().end());
    } catch (const Error& error) {
      problems.push_back(error);
    }
  }

  void read_next_names(Progress& progress) {
    const size_t index = progress.locations_named++;
    const Location& location = progress.locations[index];
    const auto note = [&](std::string_view symbol) {
      progress.holders[std::hash<std::string_view>()(symbol)].push_back(index);
    };
    if (location.needs_jit()) {
      for (const Kernel& kernel : kernels_at(location)) note(kernel.symbol);
      return;
    }
    try {
      for (const std::string& symbol : location.binary->symbols(*location.image)) note(symbol);
    } catch (const Error& error) {
      problems.push_back(error);
    }
  }

  const std::vector<Kernel>& kernels_at(const Location& location) {
    const auto [entry, is_new] = kernels_.try_emplace(location.image);
    try {
      if (is_new) entry->second = location.binary->kernels(*location.image);
    } catch (const Error& error) {
      problems.push_back(error);
    }
    return entry->second;
  }

  std::vector<std::string> paths_;
  SearchSettings settings_;
  /// One for each step of a search: a file in a scope.
  std::vector<std::optional<Binary>> binaries_{paths_.size() * (settings_.search_embedded ? 2 : 1)};
  size_t steps_opened_ = 0;
  std::map<unsigned, Progress> progress_by_sm_;
  std::map<const Image*, std::vector<Kernel>> kernels_;
};

Program::Program(std::vector<std::string> paths, SearchSettings settings)
    : search_(std::make_unique<Search>(std::move(paths), settings)) {}
Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

Program Program::with_dependencies(const std::string& path, SearchSettings settings) {
  Dependencies dependencies = find_dependencies(path);
  dependencies.libraries.insert(dependencies.libraries.begin(), path);
  Program program(std::move(dependencies.libraries), settings);
  program.search_->problems = std::move(dependencies.problems);
  for (const MissingLibrary& missing : dependencies.missing) {
    program.search_->problems.emplace_back(missing.needed_by, std::nullopt,
                                           "needs " + missing.name + ", which was not found");
  }
  return program;
}

std::optional<KernelLocation> Program::find_kernel(std::string_view symbol, unsigned sm) {
  return search_->find_kernel(symbol, sm);
}

std::optional<Location> Program::find_source(std::string_view identifier, unsigned sm) {
  return search_->find_source(identifier, sm);
}

const std::vector<Error>& Program::problems() const { return search_->problems; }
size_t Program::unpack_count() const { return search_->unpack_count(); }

}  // namespace lagline::fatbin

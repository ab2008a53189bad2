#include "analysis/places.h"

#include <algorithm>
#include <span>

#include "analysis/gpu_frames.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::hash_text;
using format::mix;

std::vector<Frame> named_path(const format::Catalog& catalog, const format::Site& site,
                              const format::SymbolTable& symbols) {
  std::vector<Frame> path;
  for (const format::Frame& address : site.path) {
    const format::Module& module = catalog.modules[address.module];
    Frame frame{.module = std::string(module.path.substr(module.path.rfind('/') + 1)),
                .offset = address.offset};
    const std::span<const format::Location> locations = symbols.find(module.key, address.offset);
    if (locations.empty()) path.push_back(frame);
    for (const format::Location& location : locations) {
      frame.function = location.function;
      frame.file = location.file;
      frame.line = location.line;
      path.push_back(frame);
    }
  }
  // We stand between a parallel region and its function.
  std::erase_if(path, [](const Frame& frame) { return frame.module == "liblagline.so"; });
  // The C library's frames around main say nothing.
  const auto start_up = std::find_if(path.begin(), path.end(), [](const Frame& frame) {
    return frame.function.starts_with("__libc_start_");
  });
  if (start_up != path.begin()) path.erase(start_up, path.end());
  return path;
}

/// Kokkos calls its tools from deep within its own templates. The path begins at the user's code.
void drop_kokkos_frames(std::vector<Frame>& path) {
  const auto own = std::find_if(path.begin(), path.end(), [](const Frame& frame) {
    if (frame.function.empty()) return frame.module.find("kokkos") == std::string::npos;
    return frame.function.find("Kokkos::") >= frame.function.find_first_of("(<");
  });
  if (own != path.end()) path.erase(path.begin(), own);
}

/// C++ waits through its standard library, part of which is inlined.
void drop_standard_frames(std::vector<Frame>& path) {
  const auto own = std::find_if(path.begin(), path.end(), [](const Frame& frame) {
    return !frame.module.starts_with("libstdc++") && !frame.module.starts_with("libc++") &&
           !frame.function.starts_with("std::") && frame.file.find("/c++/") == std::string::npos;
  });
  if (own != path.end()) path.erase(path.begin(), own);
}

/// Whether two frames are the same call in the source or, without lines, in the code.
bool same_call(const Frame& a, const Frame& b) {
  if (a.module != b.module || a.function != b.function) return false;
  return a.offset == b.offset || (a.line != 0 && a.line == b.line && a.file == b.file);
}

/// The frames of `from` and `to` in the innermost function that is active at both calls: the
/// computation between them happened there or below. Paths are cut at their outer ends, so they are
/// aligned by the callers that they share.
std::pair<size_t, size_t> common_frames(std::span<const Frame> from, std::span<const Frame> to) {
  for (size_t j = 0; j < to.size(); ++j) {
    for (size_t i = 0; i < from.size(); ++i) {
      const size_t shared = std::min(from.size() - i, to.size() - j) - 1;
      const bool alike = from[i].function == to[j].function && from[i].module == to[j].module;
      if (alike && (shared > 0 || !to[j].function.empty()) &&
          std::equal(&from[i] + 1, &from[i] + 1 + shared, &to[j] + 1, same_call)) {
        return {i, j};
      }
    }
  }
  return {from.size(), 0};
}

void point_at(Where& where, const Frame& frame) {
  where.function = frame.name();
  where.file = frame.file;
  where.line = frame.line;
}

}  // namespace

uint64_t Places::add_site(const format::Catalog& catalog, uint32_t id, bool ends_region) {
  const format::Site& site = catalog.sites[id];
  const format::Name& name = catalog.names[site.name];
  if (name.id == 0) return 0;
  const std::string text = (ends_region ? "end of " : "") + std::string(name.text);
  uint64_t key = hash_text(text, static_cast<int>(name.domain) << 8 | int(name.role));
  for (const format::Frame& frame : site.path) {
    key = mix(hash_text(catalog.modules[frame.module].key, key), frame.offset);
  }
  const std::lock_guard lock(mutex_);
  if (!sites_.contains(key)) {
    sites_[key] = {name.domain, name.role, text, named_path(catalog, site, symbols_)};
    if (name.domain == Domain::cuda || name.domain == Domain::nvtx) {
      drop_cuda_frames(sites_[key].path);
    }
    if (name.domain == Domain::kokkos || name.domain == Domain::openmp) {
      drop_kokkos_frames(sites_[key].path);
    }
    if (name.domain == Domain::thread) drop_standard_frames(sites_[key].path);
  }
  return key;
}

uint64_t Places::add_call(uint64_t site_key, std::string_view label) {
  const uint64_t key = hash_text(label, mix(1, site_key));
  const std::lock_guard lock(mutex_);
  if (wheres_.contains(key)) return key;
  const Site& call = known_site(site_key);
  Where& where = wheres_[key] = {.label = std::string(label), .call = call.name};
  if (!call.path.empty()) point_at(where, call.path.front());
  return key;
}

uint64_t Places::add_edge(uint64_t from_site, uint64_t to_site, std::string_view label) {
  const uint64_t key = hash_text(label, mix(mix(2, from_site), to_site));
  const std::lock_guard lock(mutex_);
  if (wheres_.contains(key)) return key;
  const Site& from = known_site(from_site);
  const Site& to = known_site(to_site);
  Where& where =
      wheres_[key] = {.label = std::string(label), .after = from.name, .before = to.name};
  if (!to.path.empty()) {
    const auto [i, j] = common_frames(from.path, to.path);
    const auto position = [](const Frame& frame) { return std::pair(frame.line, frame.offset); };
    point_at(where, to.path[j]);
    edge_ends_[key] = {to_site, j,
                       i < from.path.size() && position(to.path[j]) <= position(from.path[i])};
  } else if (!from.path.empty()) {
    point_at(where, from.path.front());
  }
  return key;
}

uint64_t Places::add(const Where& where) {
  uint64_t key = mix(3, where.line);
  for (const std::string* text :
       {&where.function, &where.file, &where.label, &where.call, &where.after, &where.before}) {
    key = hash_text(*text, key);
  }
  const std::lock_guard lock(mutex_);
  wheres_.try_emplace(key, where);
  return key;
}

void Places::settle_edges(const std::map<uint64_t, double>& counts) {
  const std::lock_guard lock(mutex_);
  // By the call that makes it: how often a function was entered between two intercepted calls.
  std::map<std::pair<std::string, uint64_t>, double> entries;
  const auto call_of = [](const Frame& caller) {
    return std::pair(caller.function + caller.module,
                     caller.line != 0 ? caller.line : caller.offset);
  };
  for (const auto& [key, count] : counts) {
    const EdgeEnd& end = edge_ends_[key];
    for (size_t depth = 1; depth <= end.depth; ++depth) {
      entries[call_of(known_site(end.site).path[depth])] += count;
    }
  }
  for (const auto& [key, end] : edge_ends_) {
    const std::vector<Frame>& path = known_site(end.site).path;
    if (end.backwards && end.depth + 1 < path.size() && entries[call_of(path[end.depth + 1])] > 2) {
      point_at(wheres_[key], path[end.depth + 1]);
    }
  }
}

const Site& Places::known_site(uint64_t key) const {
  static const Site kUnknown;
  const auto found = sites_.find(key);
  return found != sites_.end() ? found->second : kUnknown;
}

Site Places::site(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  return known_site(key);
}

Where Places::where(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  const auto found = wheres_.find(key);
  return found != wheres_.end() ? found->second : Where{};
}

ProcessPlaces::ProcessPlaces(Places& places, const format::Catalog& catalog)
    : places_(places),
      catalog_(catalog),
      sites_(catalog.sites.size()),
      ends_region_(sites_.size()) {
  for (const format::Cell& cell : catalog.cells) {
    if (cell.kind != format::CellKind::region_end || cell.site >= sites_.size()) continue;
    ends_region_[cell.site] = catalog.sites[cell.site].path.empty();
  }
}

uint64_t ProcessPlaces::site(uint32_t id) {
  if (id == 0 || id >= sites_.size()) return 0;
  if (sites_[id] == 0) sites_[id] = places_.add_site(catalog_, id, ends_region_[id]);
  return sites_[id];
}

uint64_t ProcessPlaces::call(uint32_t site_id, uint32_t region) {
  return places_.add_call(site(site_id), label(region));
}

uint64_t ProcessPlaces::edge(const format::Cell& cell) {
  return places_.add_edge(site(cell.from), site(cell.site), label(cell.region));
}

std::string_view ProcessPlaces::label(uint32_t region) const {
  return catalog_.names[catalog_.regions[region].name].text;
}

}  // namespace lagline::analysis

#include "analysis/reduce/places.h"

#include <algorithm>
#include <span>

#include "analysis/reduce/gpu_frames.h"
#include "format/hash.h"
#include "format/thread_records.h"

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
  // The functions of lagline/regions.h are inlined into their callers.
  std::erase_if(path, [](const Frame& frame) { return frame.file.ends_with("lagline/regions.h"); });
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

/// The probe knows a region of GCC's by its function's first instruction, which may be inlined
/// code.
void drop_inlined_into_region(std::vector<Frame>& path) {
  if (path.empty() || path.back().offset != path.front().offset) return;
  if (path.back().function.find(format::kRegionFunction) != std::string::npos)
    path.erase(path.begin(), path.end() - 1);
}

/// C++ waits through its standard library, part of which is inlined.
void drop_standard_frames(std::vector<Frame>& path) {
  const auto own = std::find_if(path.begin(), path.end(), [](const Frame& frame) {
    return !frame.module.starts_with("libstdc++") && !frame.module.starts_with("libc++") &&
           !frame.function.starts_with("std::") && frame.file.find("/c++/") == std::string::npos;
  });
  if (own != path.end()) path.erase(path.begin(), own);
}

/// C and Fortran do their I/O through their run-time libraries.
void drop_io_library_frames(std::vector<Frame>& path) {
  const auto own = std::find_if(path.begin(), path.end(), [](const Frame& frame) {
    return !frame.module.starts_with("libc.so") && !frame.module.starts_with("libc-") &&
           !frame.module.starts_with("libgfortran") &&
           frame.file.find("/bits/") == std::string::npos;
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

std::string site_name(const format::Name& name, bool ends_region) {
  return (ends_region ? "end of " : "") + std::string(name.text);
}

}  // namespace

uint64_t site_key(const format::Catalog& catalog, uint32_t site, bool ends_region) {
  const format::Name& name = catalog.name_of_site(site);
  if (name.id == 0) return 0;
  uint64_t key =
      hash_text(site_name(name, ends_region), static_cast<int>(name.domain) << 8 | int(name.role));
  for (const format::Frame& frame : catalog.sites[site].path) {
    key = mix(hash_text(catalog.modules[frame.module].key, key), frame.offset);
  }
  return key;
}

uint64_t Places::add_site(const format::Catalog& catalog, uint32_t id, bool ends_region) {
  const uint64_t key = site_key(catalog, id, ends_region);
  const std::lock_guard lock(mutex_);
  if (key == 0 || known_.sites.contains(key)) return key;
  const format::Name& name = catalog.name_of_site(id);
  std::vector<Frame> path = named_path(catalog, catalog.sites[id], symbols_);
  if (name.domain == Domain::cuda || name.domain == Domain::nvtx) drop_cuda_frames(path);
  if (name.domain == Domain::openmp &&
      (name.role == Role::region || name.text == format::kTeamEnd ||
       name.text == format::kWorkerIdle))
    drop_inlined_into_region(path);
  if (name.domain == Domain::kokkos || name.domain == Domain::openmp) drop_kokkos_frames(path);
  if (name.domain == Domain::io) drop_io_library_frames(path);
  if (name.domain == Domain::thread || name.domain == Domain::io) drop_standard_frames(path);
  known_.sites[key] = {.domain = name.domain,
                       .role = name.role,
                       .name = site_name(name, ends_region),
                       .path = std::move(path),
                       .key = key};
  return key;
}

uint64_t Places::add_call(uint64_t site, std::string_view label) {
  const uint64_t key = hash_text(label, mix(1, site));
  const std::lock_guard lock(mutex_);
  if (known_.wheres.contains(key)) return key;
  const Site& call = known_site(site);
  Where& where = known_.wheres[key] = {.label = std::string(label), .call = call.name};
  if (!call.path.empty()) point_at(where, call.path.front());
  return key;
}

uint64_t Places::add_edge(uint64_t from_site, uint64_t to_site, std::string_view label) {
  const uint64_t key = hash_text(label, mix(mix(2, from_site), to_site));
  const std::lock_guard lock(mutex_);
  if (known_.wheres.contains(key)) return key;
  const Site& from = known_site(from_site);
  const Site& to = known_site(to_site);
  Where& where =
      known_.wheres[key] = {.label = std::string(label), .after = from.name, .before = to.name};
  if (!to.path.empty()) {
    const auto [i, j] = common_frames(from.path, to.path);
    const auto position = [](const Frame& frame) { return std::pair(frame.line, frame.offset); };
    point_at(where, to.path[j]);
    known_.edge_ends[key] = {
        to_site, j, i < from.path.size() && position(to.path[j]) <= position(from.path[i])};
  } else if (!from.path.empty()) {
    point_at(where, from.path.front());
  }
  return key;
}

uint64_t Places::add(const Where& where, uint64_t variant) {
  uint64_t key = mix(3 + variant, where.line);
  for (const std::string* text :
       {&where.function, &where.file, &where.label, &where.call, &where.after, &where.before}) {
    key = hash_text(*text, key);
  }
  const std::lock_guard lock(mutex_);
  known_.wheres.try_emplace(key, where);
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
    const EdgeEnd& end = known_.edge_ends[key];
    for (size_t depth = 1; depth <= end.depth; ++depth) {
      entries[call_of(known_site(end.site).path[depth])] += count;
    }
  }
  for (const auto& [key, end] : known_.edge_ends) {
    const std::vector<Frame>& path = known_site(end.site).path;
    if (end.backwards && end.depth + 1 < path.size() && entries[call_of(path[end.depth + 1])] > 2) {
      point_at(known_.wheres[key], path[end.depth + 1]);
    }
  }
}

const Site& Places::known_site(uint64_t key) const {
  static const Site kUnknown;
  const auto found = known_.sites.find(key);
  return found != known_.sites.end() ? found->second : kUnknown;
}

Site Places::site(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  return known_site(key);
}

Where Places::where(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  const auto found = known_.wheres.find(key);
  return found != known_.wheres.end() ? found->second : Where{};
}

Places::Descriptions Places::take_news() {
  const std::lock_guard lock(mutex_);
  Descriptions news;
  if (told_.size() == known_.sites.size() + known_.wheres.size()) return news;
  for (const auto& site : known_.sites) {
    if (told_.insert(site.first).second) news.sites.insert(site);
  }
  for (const auto& where : known_.wheres) {
    if (!told_.insert(where.first).second) continue;
    news.wheres.insert(where);
    const auto end = known_.edge_ends.find(where.first);
    if (end != known_.edge_ends.end()) news.edge_ends.insert(*end);
  }
  return news;
}

void Places::learn(Descriptions news) {
  const std::lock_guard lock(mutex_);
  known_.sites.merge(news.sites);
  known_.wheres.merge(news.wheres);
  known_.edge_ends.merge(news.edge_ends);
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

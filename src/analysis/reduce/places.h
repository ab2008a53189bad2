// Gives code the same key in every process, whatever its ids and addresses there, and keeps one
// description for each key.
#pragma once

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "analysis/model/profile.h"
#include "format/catalog.h"
#include "format/symbol_table.h"

namespace lagline::analysis {

/// Made of the site's name and its frames' module keys and offsets. 0 if it has no name.
uint64_t site_key(const format::Catalog& catalog, uint32_t site, bool ends_region);

/// Shared by all threads of the analysis. Key 0 is the unknown place.
class Places {
 public:
  /// An edge's place is the frame at `depth` of the site that it leads to.
  struct EdgeEnd {
    uint64_t site = 0;
    size_t depth = 0;
    bool backwards = false;
  };

  /// By key.
  struct Descriptions {
    std::unordered_map<uint64_t, Site> sites;
    std::unordered_map<uint64_t, Where> wheres;
    std::unordered_map<uint64_t, EdgeEnd> edge_ends;
  };

  explicit Places(const format::SymbolTable& symbols) : symbols_(symbols) {}

  /// Returns its `site_key`.
  uint64_t add_site(const format::Catalog& catalog, uint32_t site, bool ends_region);
  /// The place of a call at a site, and of the computation between two.
  uint64_t add_call(uint64_t site, std::string_view label);
  uint64_t add_edge(uint64_t from_site, uint64_t to_site, std::string_view label);
  /// `variant` keeps apart places that read alike.
  uint64_t add(const Where& where, uint64_t variant = 0);

  /// An edge that runs backwards within a function is a loop there, or the function was left and
  /// called again. If other edges show that it is called again and again, the edge's place moves
  /// out to the caller. Takes each edge's fragments per rank, by the key of its place.
  void settle_edges(const std::map<uint64_t, double>& counts);

  /// Without any figures.
  Site site(uint64_t key) const;
  Where where(uint64_t key) const;

  /// What has been added since the last call, for another host to `learn`.
  Descriptions take_news();
  void learn(Descriptions news);

 private:
  const Site& known_site(uint64_t key) const;

  const format::SymbolTable& symbols_;
  mutable std::mutex mutex_;
  Descriptions known_;
  std::unordered_set<uint64_t> told_;
};

/// The keys of one process's ids.
class ProcessPlaces {
 public:
  ProcessPlaces(Places& places, const format::Catalog& catalog);

  uint64_t site(uint32_t id);
  uint64_t call(uint32_t site_id, uint32_t region);
  /// The place of a step's gap.
  uint64_t edge(const format::Cell& cell);
  Places& shared() { return places_; }

 private:
  std::string_view label(uint32_t region) const;

  Places& places_;
  const format::Catalog& catalog_;
  /// By site id.
  std::vector<uint64_t> sites_;
  std::vector<bool> ends_region_;
};

}  // namespace lagline::analysis

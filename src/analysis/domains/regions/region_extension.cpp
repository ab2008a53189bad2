#include "analysis/domains/regions/region_extension.h"

#include "analysis/domains/regions/region_device_times.h"
#include "analysis/reduce/slices.h"

namespace lagline::analysis {
namespace {

/// The tree of one process, from its cells.
class RegionTreeBuilder {
 public:
  explicit RegionTreeBuilder(const format::Catalog& catalog)
      : catalog_(catalog), node_of_(catalog.regions.size(), kNoRegion) {
    for (uint32_t id = 1; id < node_of_.size(); ++id) {
      const format::Region& region = catalog.regions[id];
      const format::Name& name = catalog.names[region.name];
      if (name.id == 0) continue;
      // Parallel regions have a table of their own, since every thread of a team enters them.
      node_of_[id] = name.domain == Domain::openmp
                         ? node_of(region.parent)
                         : tree_.find_or_add(node_like(region.parent, name));
    }
  }

  std::vector<RegionNode> build(const std::vector<RegionDeviceTimes::Work>& device) {
    for (const format::Cell& cell : catalog_.cells) {
      if (cell.id != 0) add_cell(cell, plausible(catalog_.totals[cell.id]));
    }
    for (uint32_t id = 1; id < node_of_.size(); ++id) {
      if (node_of_[id] != kNoRegion) tree_.nodes[node_of_[id]].sums.device_s += device[id].time_s;
    }
    // Once a table is full, some beginnings are counted without their place in the tree.
    for (const auto& [node, ends] : ends_) {
      tree_.nodes[node].sums.count = std::max(tree_.nodes[node].sums.count, ends);
    }
    for (size_t i = tree_.nodes.size(); i-- > 0;) {
      RegionNode& node = tree_.nodes[i];
      // The estimates for what lies within it may be a little too high.
      node.sums.exclusive_s = std::max(node.sums.exclusive_s, 0.0);
      node.sums.time_s += node.sums.exclusive_s;
      if (node.parent == kNoRegion) continue;
      tree_.nodes[node.parent].sums.time_s += node.sums.time_s;
      tree_.nodes[node.parent].sums.mpi_s += node.sums.mpi_s;
    }
    return std::move(tree_.nodes);
  }

 private:
  size_t node_of(uint32_t region) const {
    return region < node_of_.size() ? node_of_[region] : kNoRegion;
  }

  RegionNode node_like(uint32_t outer_region, const format::Name& name) const {
    return {.parent = node_of(outer_region),
            .domain = name.domain,
            .role = name.role,
            .name = std::string(name.text)};
  }

  void add_cell(const format::Cell& cell, const format::Sums& total) {
    const size_t around = node_of(cell.region);
    if (format::is_step(cell.kind) && around != kNoRegion) {
      tree_.nodes[around].sums.exclusive_s += total.gap * kSecondsPerNs;
    }
    const format::Name& name = catalog_.name_of_site(cell.site);
    if (name.id == 0 || total.count == 0) return;
    const RegionNode like = node_like(cell.region, name);
    if (cell.kind == format::CellKind::region_end) {
      if (around != kNoRegion && name.domain != Domain::openmp) ends_[around] += total.count;
    } else if (cell.kind == format::CellKind::region_begin) {
      add_beginnings(like, total);
    } else if (cell.kind == format::CellKind::estimated) {
      add_estimate(like, total);
    } else if (like.is_call() && around != kNoRegion) {
      // A call within a call is counted, but its time is the outer one's.
      const double time_s = format::is_step(cell.kind) ? total.call * kSecondsPerNs : 0;
      const size_t leaf = tree_.find_or_add(like);
      tree_.nodes[leaf].sums.add({.count = total.count,
                                  .bytes = total.bytes,
                                  .exclusive_s = time_s,
                                  .mpi_s = name.domain == Domain::mpi ? time_s : 0});
    }
  }

  /// Its time lies in the gaps of the region around it, and is taken from there.
  void add_estimate(const RegionNode& like, const format::Sums& total) {
    if (like.is_call() && like.parent == kNoRegion) return;
    const double time_s = total.call * kSecondsPerNs;
    const size_t node = tree_.find_or_add(like);
    tree_.nodes[node].sums.add({.count = total.count,
                                .exclusive_s = time_s,
                                .mpi_s = like.domain == Domain::mpi ? time_s : 0,
                                .untimed = total.count});
    if (like.parent != kNoRegion) tree_.nodes[like.parent].sums.exclusive_s -= time_s;
  }

  void add_beginnings(const RegionNode& like, const format::Sums& total) {
    // The recorder puts a region at the top once its tree is full.
    for (const size_t parent : {like.parent, kNoRegion}) {
      const auto found = tree_.index.find({parent, like.domain, like.role, like.name});
      if (found == tree_.index.end()) continue;
      return tree_.nodes[found->second].sums.add({.count = total.count, .bytes = total.bytes});
    }
  }

  const format::Catalog& catalog_;
  RegionTree tree_;
  /// By region id.
  std::vector<size_t> node_of_;
  std::map<size_t, uint64_t> ends_;
};

class RegionExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override { device_times_.read(record); }

  std::vector<Lane> finish(ProcessContext& process) override {
    const format::Catalog& catalog = process.catalog();
    const std::vector<RegionDeviceTimes::Work> device = device_times_.take(catalog);
    if (catalog.regions.size() > 0) nodes_ = RegionTreeBuilder(catalog).build(device);
    return {};
  }

  void carry(Parcel& parcel) override { parcel(nodes_); }

  void publish(const Rank& rank, Result& result) override {
    std::vector<size_t> merged_index;
    for (RegionNode& node : nodes_) {
      if (node.parent != kNoRegion) node.parent = merged_index[node.parent];
      merged_index.push_back(result.regions.find_or_add(node));
      RegionNode& merged = result.regions.nodes[merged_index.back()];
      merged.sums.add(node.sums);
      if (merged.spread.ranks++ == 0 || node.sums.time_s > merged.spread.max_s) {
        merged.spread.max_rank = rank.rank;
        merged.spread.max_s = node.sums.time_s;
      }
    }
    nodes_ = std::vector<RegionNode>();
  }

 private:
  RegionDeviceTimes device_times_;
  std::vector<RegionNode> nodes_;
};

}  // namespace

std::unique_ptr<Extension> make_region_extension() { return std::make_unique<RegionExtension>(); }

}  // namespace lagline::analysis

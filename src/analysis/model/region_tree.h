// The tree of regions and kernels of all domains, with the calls within them: plain values.
#pragma once

#include <map>
#include <tuple>

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// What a node has summed, on one rank or on all.
struct RegionSums {
  uint64_t count = 0;
  uint64_t bytes = 0;
  /// On the host, with all that lies within it.
  double time_s = 0;
  /// Without the nodes below it.
  double exclusive_s = 0;
  /// The part of `time_s` in MPI, at any depth.
  double mpi_s = 0;
  /// What the GPUs spent on work that was launched within it, at any depth.
  double device_s = 0;
  /// The part of `count` whose time is an estimate.
  uint64_t untimed = 0;

  void add(const RegionSums& other);
};

inline constexpr size_t kNoRegion = SIZE_MAX;

/// A region or a kernel at one path or, as a leaf, all calls of one function directly within one.
struct RegionNode {
  /// An index into the same list, which is lower than the node's own.
  size_t parent = kNoRegion;
  size_t depth = 0;
  Domain domain = Domain::user;
  Role role = Role::region;
  std::string name;
  RegionSums sums;
  RankSpread spread;

  bool is_call() const { return role != Role::region && role != Role::kernel; }
};

struct RegionTree {
  /// Once concluded: each node is followed by its subtree, and siblings with most time come first.
  std::vector<RegionNode> nodes;
  /// Only while ranks are being added.
  std::map<std::tuple<size_t, Domain, Role, std::string>, size_t> index;

  /// The index of the node that has the parent, domain, role and name of `like`, added if need be.
  size_t find_or_add(const RegionNode& like);
  /// The names from the outermost region down to the node.
  std::vector<std::string_view> path_of(const RegionNode& node) const;
  /// Puts the nodes in their final order.
  void conclude();
};

}  // namespace lagline::analysis

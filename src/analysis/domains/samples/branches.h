// The call tree by function: from the top down, and from one function up to its callers.
#pragma once

#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {

struct Branch {
  /// With the line that has most of its time.
  Frame frame;
  FrameKind kind = FrameKind::remark;
  Relevance relevance = Relevance::system;
  double total_s = 0;
  /// The part of `total_s` that no child has, and the part that was slept.
  double self_s = 0;
  double asleep_s = 0;
  /// Most time first.
  std::vector<Branch> children;
};

/// Whose time a tree shows.
enum class Sampled : uint8_t {
  busy_threads,
  all_threads,
  main_threads,
  /// The busy threads, while they do not wait or poll for each other.
  work,
};

/// The root has no frame.
Branch callees_of_all(const CallTree& tree, Sampled whose);

/// The root's children are the functions of that name, and theirs are their callers. Failing an
/// exact match, a name may lack its outer scopes, and failing that it may be any part.
Branch callers_of(const CallTree& tree, std::string_view name, Sampled whose);

}  // namespace lagline::analysis

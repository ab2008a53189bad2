#include "analysis/domains/samples/sample_shares.h"

#include <algorithm>

#include "analysis/base/statistics.h"
#include "analysis/domains/samples/branches.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostSharesListed = 200;
/// A function with more of the time says little: its parts are the phases.
constexpr double kLargestPhase = 2.0 / 3;
/// One that spends this much of its time in a single callee is a mere wrapper.
constexpr double kWrapperShare = 0.9;
/// A callee with less of its time under one caller is a tool of several phases, and none itself.
constexpr double kOwnCalleeShare = 0.8;
constexpr double kSmallestPhase = 0.02;

std::vector<TimeShare> largest_shares(std::vector<TimeShare> shares, double all_s) {
  std::ranges::stable_sort(shares, std::greater(), &TimeShare::time_s);
  shares.resize(std::min(shares.size(), kMostSharesListed));
  for (TimeShare& share : shares) share.share = ratio(share.time_s, all_s);
  return shares;
}

void add_states(SampleProfile& profile, const std::vector<bool>& idle) {
  const CallTree& tree = profile.tree;
  std::vector<bool> cut(idle.size());
  for (uint32_t id = 1; id < idle.size(); ++id) {
    const CallTree::Node& node = tree.nodes()[id];
    cut[id] = node.parent == 0 ? tree.name_at(id) == kUnknownCallers : cut[node.parent];
    (idle[id] ? profile.idle_s : profile.sampled_s) += node.self_s;
    if (idle[id]) continue;
    profile.state_s[static_cast<size_t>(tree.entry_at(id).state)] += node.self_s;
    if (cut[id]) profile.cut_s += node.self_s;
  }
}

/// A function that is on a stack twice counts once.
void add_function_totals(SampleProfile& profile, const std::vector<bool>& idle) {
  const CallTree& tree = profile.tree;
  const std::vector<double> totals_s = tree.totals_s();
  struct Sum {
    double total_s = 0;
    uint32_t largest = 0;
  };
  std::map<uint64_t, Sum> sums;
  for (uint32_t id = 1; id < idle.size(); ++id) {
    const CallTree::Entry& entry = tree.entry_at(id);
    if (idle[id] || entry.kind == FrameKind::state || entry.kind == FrameKind::remark) continue;
    uint32_t above = tree.nodes()[id].parent;
    while (above != 0 && tree.entry_at(above).function_key() != entry.function_key()) {
      above = tree.nodes()[above].parent;
    }
    if (above != 0) continue;
    Sum& sum = sums[entry.function_key()];
    sum.total_s += totals_s[id];
    if (sum.largest == 0 || totals_s[id] > totals_s[sum.largest]) sum.largest = id;
  }
  std::vector<HotFunction> callers;
  for (const auto& [key, sum] : sums) {
    Frame frame = tree.frame_of(tree.entry_at(sum.largest));
    const auto known = profile.index.find(function_identity(frame));
    (known != profile.index.end() ? profile.functions[known->second]
                                  : callers.emplace_back(HotFunction{std::move(frame)}))
        .total_s = sum.total_s;
  }
  // Its rare paths may have been pruned.
  for (HotFunction& function : profile.functions) {
    function.total_s = std::max(function.total_s.value_or(0), function.time_s);
  }
  std::ranges::stable_sort(callers, std::greater(), &HotFunction::total_s);
  callers.resize(std::min(callers.size(), kMostSharesListed));
  profile.functions.insert(profile.functions.end(), callers.begin(), callers.end());
}

/// Time on a core, by the module of the innermost frame.
std::vector<TimeShare> library_shares(const CallTree& tree, const std::vector<bool>& idle) {
  std::map<std::string, double> times_s;
  double all_s = 0;
  for (uint32_t id = 1; id < idle.size(); ++id) {
    const CallTree::Node& node = tree.nodes()[id];
    const SampleState state = tree.entry_at(id).state;
    if (idle[id] || is_asleep(state) || node.self_s <= 0) continue;
    const uint32_t code = state == SampleState::spinning ? node.parent : id;
    const std::string& module = tree.text(tree.entry_at(code).module);
    // The twin of an intercepted function has no frame of its own.
    const bool is_call = tree.entry_at(code).kind == FrameKind::call;
    times_s[!module.empty() ? module
            : is_call       ? "(intercepted calls)"
                            : tree.name_at(code)] += node.self_s;
    all_s += node.self_s;
  }
  std::vector<TimeShare> shares;
  shares.reserve(times_s.size());
  for (const auto& [module, time_s] : times_s) shares.push_back({{.module = module}, time_s});
  return largest_shares(std::move(shares), all_s);
}

/// All time, by the innermost line that a user would act on.
std::vector<TimeShare> line_shares(const SampleProfile& profile, const std::vector<bool>& idle) {
  const CallTree& tree = profile.tree;
  const ActingFrames acting(tree);
  std::map<std::pair<uint32_t, uint32_t>, TimeShare> lines;
  for (uint32_t id = 1; id < idle.size(); ++id) {
    if (idle[id] || tree.nodes()[id].self_s <= 0) continue;
    for (const uint32_t node : acting.of(id)) {
      const CallTree::Entry& entry = tree.entry_at(node);
      if (entry.file == 0) continue;
      if (entry.line == 0) break;
      TimeShare& line = lines[{entry.file, entry.line}];
      if (line.time_s == 0) line.frame = tree.frame_of(entry);
      line.time_s += tree.nodes()[id].self_s;
      break;
    }
  }
  std::vector<TimeShare> shares;
  shares.reserve(lines.size());
  for (auto& [place, line] : lines) shares.push_back(std::move(line));
  return largest_shares(std::move(shares), profile.sampled_s);
}

/// Descends the tree to the functions at which the time divides.
class PhaseFinder {
 public:
  explicit PhaseFinder(const Branch& root) : all_s_(root.total_s) {
    add_totals(root);
    divide_tops(root);
  }

  std::vector<TimeShare> take() {
    std::vector<TimeShare> shares;
    for (auto& [identity, phase] : phases_) {
      if (phase.time_s >= kSmallestPhase * all_s_) shares.push_back(std::move(phase));
    }
    return largest_shares(std::move(shares), all_s_);
  }

 private:
  using Parts = std::vector<const Branch*>;

  /// The nearest callees that can stand as phases: code that a user knows, an intercepted call, or
  /// the function in which the thread sleeps.
  static Parts parts_of(const Branch& branch, Relevance least) {
    Parts parts;
    for (const Branch& child : branch.children) {
      const bool sleeps = is_c_library(child.frame.module) && child.asleep_s > child.total_s / 2 &&
                          has_name(child.frame.function, child.frame.module);
      if (child.relevance >= least || child.kind == FrameKind::call || sleeps) {
        parts.push_back(&child);
      } else {
        const Parts inner = parts_of(child, least);
        parts.insert(parts.end(), inner.begin(), inner.end());
      }
    }
    return parts;
  }

  static double total_s(const Parts& parts) {
    double sum_s = 0;
    for (const Branch* part : parts) sum_s += part->total_s;
    return sum_s;
  }

  void add_totals(const Branch& branch) {
    totals_s_[function_identity(branch.frame)] += branch.total_s;
    for (const Branch& child : branch.children) add_totals(child);
  }

  bool is_shared(const Branch* part) const {
    return part->relevance != Relevance::system &&
           part->total_s < kOwnCalleeShare * totals_s_.at(function_identity(part->frame));
  }

  void divide_tops(const Branch& root) {
    for (const Branch& top : root.children) {
      if (top.kind == FrameKind::remark) {
        divide_tops(top);
      } else if (top.relevance >= Relevance::named) {
        divide(top);
      } else {
        // No function of the user's is known above it, so it has to stand for itself.
        Frame frame = top.frame;
        if (!frame.module.empty() && !has_name(frame.function, frame.module)) {
          frame = {.function = "code in " + frame.module, .module = frame.module};
        }
        add(frame, top.total_s - divide_all(parts_of(top, Relevance::named)));
      }
    }
  }

  double divide_all(const Parts& parts) {
    for (const Branch* part : parts) divide(*part);
    return total_s(parts);
  }

  void divide(const Branch& branch) {
    if (branch.relevance == Relevance::system) return add(branch.frame, branch.total_s);
    const bool is_large = branch.total_s > kLargestPhase * all_s_;
    // A Python function is not divided into the interpreter's, and into a package's only if it
    // must.
    Parts parts = parts_of(branch, branch.relevance);
    if (is_large && branch.relevance == Relevance::python && total_s(parts) < branch.total_s / 2) {
      parts = parts_of(branch, Relevance::python_library);
    }
    Parts own = parts;
    std::erase_if(own, [this](const Branch* part) { return is_shared(part); });
    const bool is_wrapper = std::ranges::any_of(own, [&](const Branch* part) {
      return part->relevance >= branch.relevance && part->kind != FrameKind::inlined &&
             part->total_s >= kWrapperShare * branch.total_s;
    });
    // One that has nearly all the time says nothing, whatever it calls.
    const Parts& telling =
        branch.total_s > kWrapperShare * all_s_ && parts.size() > 1 ? parts : own;
    const bool divides = is_wrapper || (is_large && total_s(telling) >= branch.total_s / 2 &&
                                        !std::ranges::all_of(parts, is_inlined_leaf));
    add(branch.frame, branch.total_s - (divides ? divide_all(parts) : 0));
  }

  /// A helper that the compiler has folded into a hot loop.
  static bool is_inlined_leaf(const Branch* branch) {
    return branch->kind == FrameKind::inlined &&
           std::ranges::all_of(branch->children, [](const Branch& child) {
             return child.relevance == Relevance::system || is_inlined_leaf(&child);
           });
  }

  void add(const Frame& frame, double time_s) {
    TimeShare& phase = phases_[function_identity(frame)];
    if (time_s > phase.time_s) phase.frame = frame;
    phase.time_s += time_s;
  }

  double all_s_;
  std::map<std::tuple<std::string, std::string, std::string>, double> totals_s_;
  std::map<std::tuple<std::string, std::string, std::string>, TimeShare> phases_;
};

/// Of the main threads' wall time, unless they mostly wait or poll while other threads work.
std::vector<TimeShare> phase_shares(const CallTree& tree) {
  double main_s = 0;
  double main_waiting_s = 0;
  double others_working_s = 0;
  for (uint32_t id = 1; id < tree.nodes().size(); ++id) {
    const CallTree::Node& node = tree.nodes()[id];
    const SampleState state = tree.entry_at(id).state;
    main_s += node.main_s;
    if (waits_for_thread(state) || state == SampleState::timer) main_waiting_s += node.main_s;
    if (is_working(state)) others_working_s += node.self_s - node.main_s;
  }
  const bool by_work = std::min(main_waiting_s, others_working_s) >= main_s / 2;
  return PhaseFinder(callees_of_all(tree, by_work ? Sampled::work : Sampled::main_threads)).take();
}

}  // namespace

void add_shares(SampleProfile& profile) {
  const std::vector<bool> idle = profile.tree.idle_nodes();
  add_states(profile, idle);
  profile.libraries = library_shares(profile.tree, idle);
  profile.lines = line_shares(profile, idle);
  if (profile.has_stacks) {
    add_function_totals(profile, idle);
    profile.phases = phase_shares(profile.tree);
  }
  profile.index.clear();
  std::ranges::stable_sort(profile.functions, std::greater(), &HotFunction::time_s);
}

}  // namespace lagline::analysis

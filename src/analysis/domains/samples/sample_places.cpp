#include "analysis/domains/samples/sample_places.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/base/statistics.h"
#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {
namespace {

constexpr double kFewestSamples = 5;
/// Less than this share of the time cannot be what made a loss.
constexpr double kLeastGrowth = 0.05;
constexpr double kLeastStandardErrors = 2;

/// Samples within the loss, or those that it is held against.
struct SampleSide {
  double time_s = 0;
  double count = 0;

  void add(const SampleSide& other) {
    time_s += other.time_s;
    count += other.count;
  }
};

struct SampleSplit {
  SampleSide inside;
  SampleSide outside;

  void add(const SampleSplit& other) {
    inside.add(other.inside);
    outside.add(other.outside);
  }
};

/// One stack at the place that is asked for.
struct Suspect {
  uint32_t node = 0;
  /// Innermost first.
  std::vector<uint32_t> acting;
  SampleSplit samples;
};

class PlaceSearch {
 public:
  PlaceSearch(const Result& result, const PlaceQuery& query)
      : tree_(result.samples.tree), loop_(result.loop), query_(query), acting_(tree_) {
    const SampleProfile& profile = result.samples;
    gather(profile, true);
    // The calls around a short gap are known only roughly for its samples.
    if (at_place_.inside.count < kFewestSamples && query.where.call.empty()) gather(profile, false);
  }

  /// The stack of the call that is asked for, or one in which the place's function stands.
  void find_call(RefinedPlace& place) const {
    const Suspect* best = nullptr;
    for (const Suspect& suspect : suspects_) {
      const bool is_interpreted =
          !suspect.acting.empty() && acting_.relevance_at(suspect.acting[0]) > Relevance::named;
      if ((is_interpreted || passes_through(suspect.node, place.where)) &&
          suspect.samples.inside.time_s > (best != nullptr ? best->samples.inside.time_s : 0)) {
        best = &suspect;
      }
    }
    if (best == nullptr) return;
    place.where.stack = tree_.stack_at(best->node);
    if (!passes_through(best->node, place.where) ||
        (!best->acting.empty() && acting_.relevance_at(best->acting[0]) > Relevance::named)) {
      point_at(place.where, best->acting[0]);
    }
  }

  void find_code(RefinedPlace& place) {
    by_growth_ = !query_.slows_all_code && all_.outside.count >= kFewestSamples;
    std::optional<Culprit> culprit = by_growth_ ? descend() : std::nullopt;
    if (!culprit) {
      by_growth_ = false;
      culprit = descend();
    }
    if (!culprit) return;
    const auto [node, leaf] = heaviest_line(culprit->function);
    place.is_new_code = by_growth_ && is_new(culprit->samples);
    if (by_growth_) {
      place.evidence =
          fmt::format("{} had {:.0f}% of its samples, and {:.0f}% {}", tree_.name_at(node),
                      100 * share_inside(culprit->samples), 100 * share_outside(culprit->samples),
                      is_all_along_ ? "on the other ranks" : "at other times");
    }
    // A bare address says less than the name of the function around the calls.
    const bool had_name = place.where.function.find("+0x") == std::string::npos;
    if (acting_.relevance_at(node) == Relevance::nameless && had_name &&
        !place.where.function.empty()) {
      return;
    }
    point_at(place.where, node);
    place.where.stack = tree_.stack_at(leaf);
  }

 private:
  struct Culprit {
    uint64_t function = 0;
    SampleSplit samples;
  };

  bool is_asked_thread(uint32_t thread) const {
    const std::string name = fmt::format("thread {}", thread);
    return query_.lanes.empty() || std::ranges::any_of(query_.lanes, [&](const std::string& lane) {
             return lane == name || lane.starts_with(name + ' ');
           });
  }

  bool is_asked_time(int rank, double time_s) const {
    if (query_.moments.empty()) return time_s >= query_.start_s && time_s <= query_.end_s;
    const auto next = std::ranges::upper_bound(query_.moments, Moment{rank, time_s});
    return next != query_.moments.begin() && next[-1].rank == rank && next[-1].end_s >= time_s;
  }

  bool shows_loss(const KeptSample& sample) const {
    const SampleState state = tree_.entry_at(sample.node).state;
    if (!query_.where.call.empty()) return true;
    if (query_.shown == PlaceQuery::Shown::asleep) return is_asleep(state);
    return query_.shown == PlaceQuery::Shown::on_core ? is_working(state)
                                                      : !waits_for_thread(state);
  }

  /// Whether its thread set the pace of a step. Start-up and the end are no part of the steps.
  bool sets_pace(const RankSamples& rank, const KeptSample& sample) const {
    if (loop_ && (sample.time_s < loop_->start_s || sample.time_s > loop_->end_s)) return false;
    if (sample.feeds_gpu) return sample.thread == 0;
    return !waits_for_thread(sample.state) && (!sample.in_call || rank.calls[sample.call].is_io);
  }

  void gather(const SampleProfile& profile, bool by_call) {
    const bool wants_call = !query_.where.call.empty();
    const std::string& call = wants_call ? query_.where.call : query_.where.after;
    const std::set<int> asked(query_.ranks.begin(), query_.ranks.end());
    is_all_along_ = query_.start_s <= 0 && std::isinf(query_.end_s);
    all_ = at_place_ = {};
    std::map<uint16_t, bool> threads;
    std::map<uint32_t, SampleSplit> by_node;
    for (const RankSamples& rank : profile.ranks) {
      const bool is_asked = asked.contains(rank.rank);
      if (rank.step != query_.step.value_or(rank.step) || (!is_asked && !is_all_along_)) continue;
      for (const KeptSample& sample : rank.kept) {
        const auto [thread, is_new] = threads.try_emplace(sample.thread);
        if (is_new) thread->second = is_asked_thread(sample.thread);
        if (!thread->second) continue;
        const bool by_holding = query_.shown == PlaceQuery::Shown::holding;
        if (by_holding && !sets_pace(rank, sample)) continue;
        SampleSplit one;
        const bool inside = is_asked && is_asked_time(rank.rank, sample.time_s);
        SampleSide& side = inside ? one.inside : one.outside;
        side = {sample.weight_s, 1};
        all_.add(one);
        if (by_holding && sample.feeds_gpu) side = {sample.holding_s(), sample.gpu_idle};
        if (!by_holding && (sample.in_call != wants_call || !shows_loss(sample) ||
                            (by_call && !call.empty() && rank.calls[sample.call].name != call))) {
          continue;
        }
        by_node[sample.node].add(one);
        at_place_.add(one);
      }
    }
    suspects_.clear();
    for (const auto& [node, samples] : by_node)
      suspects_.push_back({node, without_inlined(acting_.of(node)), samples});
  }

  /// As in the table of functions, inlined code counts for the function that holds it, unless that
  /// is `main` or a runtime's.
  std::vector<uint32_t> without_inlined(const std::vector<uint32_t>& acting) const {
    std::vector<uint32_t> kept;
    for (size_t i = 0; i < acting.size(); ++i) {
      const uint32_t outer = i + 1 < acting.size() ? acting[i + 1] : 0;
      uint32_t holder = acting[i];
      while (holder != outer && tree_.entry_at(holder).kind == FrameKind::inlined) {
        holder = tree_.nodes()[holder].parent;
      }
      if (holder != outer || outer == 0 || tree_.name_at(outer) == "main")
        kept.push_back(acting[i]);
    }
    return kept;
  }

  double share_inside(const SampleSplit& of) const {
    return ratio(of.inside.time_s, all_.inside.time_s);
  }
  double share_outside(const SampleSplit& of) const {
    return ratio(of.outside.time_s, all_.outside.time_s);
  }
  double score(const SampleSplit& of) const {
    return share_inside(of) - (by_growth_ ? share_outside(of) : 0);
  }

  bool is_beyond_chance(const SampleSplit& of) const {
    // Sleep is sampled seldom, and each sample is a tenth of a second.
    constexpr double kSureS = 0.25;
    if (of.inside.count < kFewestSamples && (of.inside.count < 2 || of.inside.time_s < kSureS)) {
      return false;
    }
    if (!by_growth_) return of.inside.time_s >= at_place_.inside.time_s / 3;
    const double pooled =
        ratio(of.inside.time_s + of.outside.time_s, all_.inside.time_s + all_.outside.time_s);
    const double error =
        std::sqrt(pooled * (1 - pooled) * (1 / all_.inside.count + 1 / all_.outside.count));
    return score(of) > std::max(kLeastGrowth, kLeastStandardErrors * error);
  }

  uint64_t function_at(uint32_t node) const { return tree_.entry_at(node).function_key(); }

  /// The best of the functions that `above` calls, however indirectly; or of all.
  std::optional<Culprit> best_below(const std::optional<Culprit>& above,
                                    const std::set<uint64_t>& passed) const {
    std::map<uint64_t, SampleSplit> sums;
    for (const Suspect& suspect : suspects_) {
      std::set<uint64_t> below;
      bool is_under = !above;
      for (const uint32_t node : suspect.acting) {
        if (above && function_at(node) == above->function) {
          is_under = true;
          break;
        }
        if (!passed.contains(function_at(node))) below.insert(function_at(node));
      }
      if (!is_under) continue;
      for (const uint64_t function : below) sums[function].add(suspect.samples);
    }
    std::optional<Culprit> best;
    for (const auto& [function, samples] : sums) {
      if (is_beyond_chance(samples) && (!best || score(samples) > score(best->samples))) {
        best = {function, samples};
      }
    }
    return best;
  }

  bool is_new(const SampleSplit& of) const { return share_outside(of) < share_inside(of) / 20; }
  /// Whoever calls it.
  bool is_usual(uint64_t function) const {
    SampleSplit all;
    for (const Suspect& suspect : suspects_) {
      if (std::ranges::count(suspect.acting, function,
                             [&](uint32_t node) { return function_at(node); }) > 0)
        all.add(suspect.samples);
    }
    return share_outside(all) > share_inside(all) / 5;
  }

  /// From the function that holds most, down to the last that holds over half of that. It stops at
  /// one that runs only within the loss, if that merely calls more of the usual code.
  std::optional<Culprit> descend() const {
    std::set<uint64_t> passed;
    std::optional<Culprit> culprit = best_below(std::nullopt, passed);
    const double least = culprit ? score(culprit->samples) / 2 : 0;
    while (culprit) {
      passed.insert(culprit->function);
      const std::optional<Culprit> callee = best_below(culprit, passed);
      if (!callee || score(callee->samples) <= least) break;
      if (by_growth_ && is_new(culprit->samples) && is_usual(callee->function)) break;
      culprit = callee;
    }
    return culprit;
  }

  /// The node of the function's line that holds most, and the stack through it that does.
  std::pair<uint32_t, uint32_t> heaviest_line(uint64_t function) const {
    struct Line {
      double score = 0;
      double best_score = -1;
      std::pair<uint32_t, uint32_t> best;
    };
    std::map<uint32_t, Line> lines;
    for (const Suspect& suspect : suspects_) {
      const auto node = std::ranges::find(suspect.acting, function,
                                          [&](uint32_t each) { return function_at(each); });
      if (node == suspect.acting.end()) continue;
      Line& line = lines[tree_.nodes()[*node].entry];
      line.score += score(suspect.samples);
      if (score(suspect.samples) >= line.best_score) line.best = {*node, suspect.node};
      line.best_score = std::max(line.best_score, score(suspect.samples));
    }
    return std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.score; })
        ->second.best;
  }

  bool passes_through(uint32_t node, const Where& where) const {
    for (; node != 0; node = tree_.nodes()[node].parent) {
      if (tree_.name_at(node) == where.function && tree_.entry_at(node).line == where.line) break;
    }
    return node != 0;
  }

  void point_at(Where& where, uint32_t node) const {
    const Frame frame = tree_.frame_of(tree_.entry_at(node));
    where.function = frame.function;
    where.file = frame.file;
    where.line = frame.line;
  }

  const CallTree& tree_;
  const std::optional<Loop>& loop_;
  const PlaceQuery& query_;
  ActingFrames acting_;
  bool is_all_along_ = false;
  bool by_growth_ = false;
  /// Of the ranks and threads that are asked for: all samples, and those of the suspects.
  SampleSplit all_;
  SampleSplit at_place_;
  std::vector<Suspect> suspects_;
};

/// The recorded path of the call at which the place stands, from its function outwards.
std::vector<Frame> stack_of_site(const std::vector<Site>& sites, const Where& where) {
  for (const Site& site : sites) {
    if (site.name != (where.call.empty() ? where.before : where.call)) continue;
    const auto first = std::ranges::find_if(site.path, [&](const Frame& frame) {
      return frame.name() == where.function && frame.line == where.line;
    });
    if (first == site.path.end()) continue;
    std::vector<Frame> stack(first, site.path.end());
    for (Frame& frame : stack) frame.function = frame.name();
    if (!is_whole_path(site.path)) stack.push_back({std::string(kUnknownCallers)});
    return stack;
  }
  return {};
}

}  // namespace

RefinedPlace refine_place(const Result& result, const PlaceQuery& query) {
  RefinedPlace place{query.where};
  PlaceSearch search(result, query);
  query.where.call.empty() ? search.find_code(place) : search.find_call(place);
  if (place.where.stack.empty()) place.where.stack = stack_of_site(result.sites, place.where);
  return place;
}

RefinedPlace find_growth(const Result& result, PlaceQuery query) {
  query.shown = PlaceQuery::Shown::holding;
  RefinedPlace place;
  PlaceSearch(result, query).find_code(place);
  return place.evidence.empty() ? RefinedPlace{} : place;
}

}  // namespace lagline::analysis

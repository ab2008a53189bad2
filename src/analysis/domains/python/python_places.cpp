#include "analysis/domains/python/python_places.h"

#include <algorithm>
#include <map>

namespace lagline::analysis {
namespace {

/// A site or an edge keeps its native frames unless one place holds this much of its time.
constexpr double kNearlyAll = 0.9;

bool holds_nearly_all(const PythonCall& part, double all_s) {
  constexpr uint64_t kFewestPythonSamples = 3;
  return part.time_s >= kNearlyAll * all_s && part.samples >= kFewestPythonSamples;
}

void add_time(const PythonCall& part, PythonCall& sum) {
  sum.time_s += part.time_s;
  sum.samples += part.samples;
}

auto line_of(const Frame& frame) { return std::tie(frame.function, frame.file, frame.line); }

/// Only a sample from after the rank's last move tells where it stands.
void place_stopped(const std::vector<PythonThread>& threads, Rank& rank) {
  for (const PythonThread& thread : threads) {
    if (!thread.last_place) continue;
    Where place = *thread.last_place;
    if (auto& call = rank.stopped_in) {
      if (place.call != call->name || thread.last_seen_s < call->since_s) continue;
      place.label = call->where.label;
      call->where = std::move(place);
      return;
    }
    if (thread.thread == 0 && thread.last_seen_s >= rank.last_call_s) {
      rank.last_place = std::move(place);
    }
  }
}

/// The frames, innermost first, that nearly all of a site's time has in common.
std::vector<Frame> shared_path(std::vector<const PythonCall*> calls) {
  double all_s = 0;
  for (const PythonCall* call : calls) all_s += call->time_s;
  std::vector<Frame> path;
  while (true) {
    const size_t depth = path.size();
    std::erase_if(calls, [&](const PythonCall* call) { return call->path.size() <= depth; });
    std::map<decltype(line_of(Frame{})), PythonCall> sums;
    for (const PythonCall* call : calls) {
      PythonCall& sum = sums[line_of(call->path[depth])];
      sum.path = {call->path[depth]};
      add_time(*call, sum);
    }
    const auto most = std::ranges::find_if(
        sums, [&](const auto& sum) { return holds_nearly_all(sum.second, all_s); });
    if (most == sums.end()) return path;
    Frame& frame = path.emplace_back(most->second.path[0]);
    // Frames at one offset would count as inlined into each other.
    frame.offset = frame.line;
    std::erase_if(calls, [&](auto* call) { return line_of(call->path[depth]) != line_of(frame); });
  }
}

/// The innermost function that nearly all of this time lies under, at its heaviest line.
std::optional<Frame> shared_function(const std::vector<const PythonCall*>& gaps) {
  if (gaps.empty()) return std::nullopt;
  double all_s = 0;
  for (const PythonCall* gap : gaps) all_s += gap->time_s;
  for (const Frame& frame : std::ranges::max(gaps, {}, &PythonCall::time_s)->path) {
    PythonCall under;
    for (const PythonCall* gap : gaps) {
      if (std::ranges::any_of(gap->path, [&](const Frame& other) {
            return other.function == frame.function && other.file == frame.file;
          })) {
        add_time(*gap, under);
      }
    }
    if (holds_nearly_all(under, all_s)) return frame;
  }
  return std::nullopt;
}

std::map<uint64_t, std::vector<const PythonCall*>> by_site(const std::vector<PythonCall>& calls) {
  std::map<uint64_t, std::vector<const PythonCall*>> groups;
  for (const PythonCall& call : calls) groups[call.site].push_back(&call);
  return groups;
}

void place_sites(Result& result) {
  auto calls = by_site(result.python.calls);
  for (Site& site : result.sites) {
    std::vector<Frame> path = shared_path(calls[site.key]);
    if (!path.empty()) site.path = std::move(path);
  }
}

/// A sample knows the call before it, but not the one after.
void place_edges(Result& result) {
  auto gaps = by_site(result.python.gaps);
  std::vector<double> after_s(result.sites.size());
  for (const Edge& edge : result.edges) after_s[edge.from] += edge.gaps.time_s;
  for (Edge& edge : result.edges) {
    if (edge.gaps.time_s < kNearlyAll * after_s[edge.from]) continue;
    if (const std::optional<Frame> frame = shared_function(gaps[result.sites[edge.from].key])) {
      edge.where.function = frame->function;
      edge.where.file = frame->file;
      edge.where.line = frame->line;
    }
  }
}

void join_by_line(std::vector<PythonCall>& calls) {
  std::map<std::tuple<std::string, std::string, std::string, uint32_t>, size_t> indices;
  std::vector<PythonCall> sums;
  for (const PythonCall& call : calls) {
    if (call.path.empty()) continue;
    const Frame& frame = call.path[0];
    const auto [known, is_new] =
        indices.try_emplace({call.name, frame.function, frame.file, frame.line}, sums.size());
    if (is_new) sums.push_back({.domain = call.domain, .name = call.name, .path = {frame}});
    add_time(call, sums[known->second]);
  }
  std::ranges::stable_sort(sums, std::greater(), &PythonCall::time_s);
  calls = std::move(sums);
}

}  // namespace

void publish_python(PythonProfile own, const Rank& rank, Result& result) {
  const auto found =
      std::ranges::lower_bound(result.ranks, std::pair(rank.step, rank.rank), {},
                               [](const Rank& each) { return std::pair(each.step, each.rank); });
  if (found != result.ranks.end() && !rank.ended_normally) place_stopped(own.threads, *found);
  for (PythonThread& thread : own.threads) {
    thread.step = rank.step;
    thread.rank = rank.rank;
    result.python.threads.push_back(std::move(thread));
  }
  std::ranges::move(own.calls, std::back_inserter(result.python.calls));
  std::ranges::move(own.gaps, std::back_inserter(result.python.gaps));
}

void conclude_python(Result& result) {
  if (result.python.threads.empty()) return;
  place_sites(result);
  place_edges(result);
  result.python.gaps = {};
  join_by_line(result.python.calls);
}

}  // namespace lagline::analysis

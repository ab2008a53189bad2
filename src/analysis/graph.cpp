#include "analysis/graph.h"

#include <algorithm>
#include <map>
#include <set>

namespace lagline::analysis {
namespace {

/// A site's own frames are the first, and those that were inlined at the same address.
size_t frames_that_count(const Site& site, VertexBy by) {
  if (by == VertexBy::function) return 0;
  if (by == VertexBy::path) return site.path.size();
  size_t count = 0;
  while (count < site.path.size() && site.path[count].offset == site.path[0].offset &&
         site.path[count].module == site.path[0].module) {
    ++count;
  }
  return count;
}

std::set<size_t> weighty_vertices(const Graph& graph, size_t most) {
  constexpr double kLeastShare = 0.002;
  std::multimap<double, std::pair<size_t, size_t>, std::greater<>> by_time;
  for (size_t i = 0; i < graph.vertices.size(); ++i) {
    by_time.emplace(graph.vertices[i].calls.time_s, std::pair(i, i));
  }
  for (const Arc& arc : graph.arcs) by_time.emplace(arc.gaps.time_s, std::pair(arc.from, arc.to));
  std::set<size_t> kept;
  for (const auto& [time_s, ends] : by_time) {
    std::set<size_t> more = kept;
    more.insert({ends.first, ends.second});
    if (time_s < kLeastShare * graph.time_s && !kept.empty()) break;
    if (more.size() <= most) kept = std::move(more);
  }
  return kept;
}

/// From a left-out vertex, follows the commonest arcs to a kept one. Returns it and the number of
/// vertices passed.
std::optional<std::pair<size_t, size_t>> way_back(const std::vector<std::vector<const Arc*>>& out,
                                                  const std::set<size_t>& kept, size_t start) {
  std::set<size_t> seen = {start};
  for (std::vector<size_t> route = {start}; !route.empty();) {
    const auto& arcs = out[route.back()];
    const auto next = std::find_if(arcs.begin(), arcs.end(),
                                   [&](const Arc* arc) { return !seen.contains(arc->to); });
    if (next == arcs.end()) {
      route.pop_back();
    } else if (kept.contains((*next)->to)) {
      return std::pair((*next)->to, route.size());
    } else {
      seen.insert(route.emplace_back((*next)->to));
    }
  }
  return std::nullopt;
}

}  // namespace

Graph graph_of(const Result& result, VertexBy by) {
  Graph graph;
  std::map<std::string, size_t> vertex_indices;
  std::vector<size_t> vertex_of_site;
  for (const Site& site : result.sites) {
    const std::vector<Frame> path(site.path.begin(),
                                  site.path.begin() + frames_that_count(site, by));
    std::string key = std::to_string(static_cast<int>(site.domain)) + site.name;
    for (const Frame& frame : path) key += '\0' + frame.module + std::to_string(frame.offset);
    const auto [slot, is_new] = vertex_indices.try_emplace(key, graph.vertices.size());
    if (is_new) graph.vertices.push_back({site.domain, site.name, path});
    graph.vertices[slot->second].calls.add(site.calls);
    graph.vertices[slot->second].bytes += site.bytes;
    graph.time_s += site.calls.time_s;
    vertex_of_site.push_back(slot->second);
  }
  std::map<std::pair<size_t, size_t>, size_t> arc_indices;
  for (const Edge& edge : result.edges) {
    const std::pair ends(vertex_of_site[edge.from], vertex_of_site[edge.to]);
    const auto [slot, is_new] = arc_indices.try_emplace(ends, graph.arcs.size());
    if (is_new) graph.arcs.push_back({ends.first, ends.second, edge.where});
    graph.arcs[slot->second].gaps.add(edge.gaps);
    graph.time_s += edge.gaps.time_s;
  }
  return graph;
}

Graph cut_graph(const Graph& graph, size_t most_vertices) {
  if (graph.vertices.size() <= most_vertices) return graph;
  const std::set<size_t> kept = weighty_vertices(graph, most_vertices);
  Graph cut{.time_s = graph.time_s,
            .left_out_s = graph.time_s,
            .left_out_vertices = graph.vertices.size() - kept.size()};
  std::map<size_t, size_t> index;
  for (const size_t vertex : kept) {
    index[vertex] = cut.vertices.size();
    cut.left_out_s -= cut.vertices.emplace_back(graph.vertices[vertex]).calls.time_s;
  }
  std::vector<std::vector<const Arc*>> out(graph.vertices.size());
  std::set<std::pair<size_t, size_t>> drawn;
  for (const Arc& arc : graph.arcs) {
    out[arc.from].push_back(&arc);
    if (!kept.contains(arc.from) || !kept.contains(arc.to)) continue;
    cut.arcs.push_back({index[arc.from], index[arc.to], arc.where, arc.gaps});
    cut.left_out_s -= arc.gaps.time_s;
    drawn.insert({arc.from, arc.to});
  }
  for (auto& arcs : out) {
    std::stable_sort(arcs.begin(), arcs.end(),
                     [](const Arc* a, const Arc* b) { return a->gaps.count > b->gaps.count; });
  }
  constexpr size_t kMostRoutes = 3;
  for (const size_t vertex : kept) {
    for (size_t i = 0; i < std::min(out[vertex].size(), kMostRoutes); ++i) {
      if (kept.contains(out[vertex][i]->to)) continue;
      const auto way = way_back(out, kept, out[vertex][i]->to);
      if (!way || !drawn.insert({vertex, way->first}).second) continue;
      cut.arcs.push_back({.from = index[vertex],
                          .to = index[way->first],
                          .shortcut = true,
                          .skipped = way->second});
    }
  }
  return cut;
}

}  // namespace lagline::analysis

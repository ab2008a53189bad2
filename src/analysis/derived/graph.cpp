#include "analysis/derived/graph.h"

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
  constexpr double kLeastShare = 0.004;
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

/// The kept vertices that a vertex leads to by way of left-out ones, with the fewest that lie
/// between. Routes that it rarely takes do not count.
std::map<size_t, size_t> routes_from(size_t start, const std::vector<std::vector<const Arc*>>& out,
                                     const std::set<size_t>& kept) {
  uint64_t departures = 0;
  for (const Arc* arc : out[start]) departures += arc->gaps.count;
  std::map<size_t, size_t> reached;
  std::set<size_t> seen;
  std::vector<std::pair<size_t, size_t>> queue = {{start, 0}};
  for (size_t next = 0; next < queue.size(); ++next) {
    const auto [vertex, passed] = queue[next];
    for (const Arc* arc : out[vertex]) {
      if (arc->gaps.count < departures / 50 || !seen.insert(arc->to).second) continue;
      if (!kept.contains(arc->to)) {
        queue.emplace_back(arc->to, passed + 1);
      } else if (passed > 0) {
        reached[arc->to] = passed;
      }
    }
  }
  return reached;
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
  for (const size_t vertex : kept) {
    for (const auto& [target, passed] : routes_from(vertex, out, kept)) {
      if (drawn.contains({vertex, target})) continue;
      cut.arcs.push_back(
          {.from = index[vertex], .to = index[target], .shortcut = true, .skipped = passed});
    }
  }
  return cut;
}

}  // namespace lagline::analysis

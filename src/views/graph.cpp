// The state transition graph as Graphviz DOT and as JSON. docs/graph.md describes both.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"
#include "views/table/json.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Fragments;
using analysis::Graph;

/// One line of a label. Graphviz reads backslash escapes and HTML entities within quotes.
std::string label_line(std::string_view text) {
  constexpr size_t kLongestLine = 48;
  std::string line;
  for (const char c : shorten(printable(text), kLongestLine)) {
    if (c == '"' || c == '\\') line += '\\';
    line += c == '&' ? "&amp;" : std::string(1, c);
  }
  return line + "\\n";
}

double share_of(const Fragments& fragments, const Graph& graph) {
  return graph.time_s > 0 ? fragments.time_s / graph.time_s : 0;
}

std::string figures_label(const Fragments& fragments, const Graph& graph) {
  std::string label = fmt::format("{} x", count_text(fragments.count));
  if (fragments.time_s <= 0 || fragments.count == 0) return label;
  label += " " + seconds_text(fragments.time_s / fragments.count);
  if (const auto spread = fragments.relative_deviation()) label += " ±" + percent_text(*spread);
  const double share = share_of(fragments, graph);
  if (share < 0.005) return label;
  return fmt::format("{}\\n{} ({})", label, seconds_text(fragments.time_s), percent_text(share));
}

std::string vertex_statement(size_t id, const Graph& graph) {
  constexpr size_t kFramesShown = 3;
  const analysis::Vertex& vertex = graph.vertices[id];
  std::string label = label_line(vertex.name);
  for (size_t i = 0; i < std::min(vertex.path.size(), kFramesShown); ++i) {
    label += label_line(frame_text(vertex.path[i]));
  }
  const bool heavy = share_of(vertex.calls, graph) >= 0.02;
  return fmt::format("  v{} [label=\"{}{}\", fillcolor=\"{}\"];\n", id, label,
                     figures_label(vertex.calls, graph), heavy ? "#fdd49e" : "#f2f2f2");
}

std::string arc_statement(const analysis::Arc& arc, const Graph& graph) {
  if (arc.shortcut) {
    return fmt::format(
        "  v{} -> v{} [label=\"via {}\", style=dashed, color=gray50, fontcolor=gray40];\n",
        arc.from, arc.to, arc.skipped);
  }
  const double share = share_of(arc.gaps, graph);
  const bool heavy = share >= 0.02;
  return fmt::format("  v{} -> v{} [label=\"{}{}\", penwidth={:.1f}, color=\"{}\"];\n", arc.from,
                     arc.to, heavy ? label_line(brief_text(arc.where)) : "",
                     figures_label(arc.gaps, graph), 1 + 8 * share, heavy ? "#2166ac" : "black");
}

}  // namespace

void write_graph_dot(const Graph& graph, std::FILE* out) {
  std::string text =
      "digraph lagline {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n"
      "  edge [fontname=Helvetica, fontsize=10];\n";
  if (graph.left_out_vertices > 0) {
    text += fmt::format(
        "  graph [fontname=Helvetica, label=\"Left out: {} vertices and {} of {}\"];\n",
        graph.left_out_vertices, seconds_text(graph.left_out_s), seconds_text(graph.time_s));
  }
  for (size_t id = 0; id < graph.vertices.size(); ++id) text += vertex_statement(id, graph);
  for (const analysis::Arc& arc : graph.arcs) text += arc_statement(arc, graph);
  fmt::print(out, "{}}}\n", text);
}

void describe_graph(const Graph& graph, Fields& report) {
  report.add("schema", kId, 1, "Keys may be added while it stays 1");
  report.add("time_s", kSeconds, graph.time_s, "Of all vertices and edges");
  report.add("left_out_s", kSeconds, graph.left_out_s, "The part that `--top` cut");
  report.add("left_out_vertices", kCount, graph.left_out_vertices, "The vertices that it cut");
  const Table vertices(graph.vertices, [](const analysis::Vertex& vertex, Fields& row) {
    row.add("id", kId, row.index, "Its index, by which edges refer to it");
    add_domain(vertex.domain, row);
    row.add("name", kName, vertex.name, "The call");
    add_fragments(vertex.calls, row);
    row.add("bytes", kBytes, vertex.bytes, "What the calls moved");
    add_path(vertex.path, row);
    row.show("caller", kName, vertex.path.empty() ? "" : frame_text(vertex.path.front()));
  });
  report.list("vertices", "The calls", vertices);
  const Table edges(graph.arcs, [](const analysis::Arc& arc, Fields& row) {
    row.add("from", kId, arc.from, "The vertex before it");
    row.add("to", kId, arc.to, "The vertex after it");
    add_fragments(arc.gaps, row);
    add_where(arc.where, row);
    row.show("skipped", kCount, arc.skipped);
  });
  report.list("edges", "The computation between them", edges);
}

void write_graph_json(Graph graph, std::FILE* out) {
  std::erase_if(graph.arcs, [](const analysis::Arc& arc) { return arc.shortcut; });
  write_json_of([&](Fields& report) { describe_graph(graph, report); }, out);
}

}  // namespace lagline::views

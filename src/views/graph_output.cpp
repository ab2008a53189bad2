// The state transition graph as Graphviz DOT and as JSON. docs/graph.md describes both.
#include <fmt/format.h>

#include <algorithm>

#include "views/json_fields.h"
#include "views/report.h"
#include "views/words.h"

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
  if (fragments.relative_deviation()) label += " ±" + spread_text(fragments);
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

void write_graph_json(const Graph& graph, std::FILE* out) {
  JsonWriter json(out);
  json.object([&] {
    json.field("schema", 1).field("time_s", graph.time_s).field("left_out_s", graph.left_out_s);
    json.field("left_out_vertices", graph.left_out_vertices);
    size_t id = 0;
    json.rows("vertices", graph.vertices, [&](const analysis::Vertex& vertex) {
      write_domain(vertex.domain, json.field("id", id++));
      write_fragments(vertex.calls, json.field("name", vertex.name));
      write_path(vertex.path, json.field("bytes", vertex.bytes));
    });
    std::vector<analysis::Arc> arcs = graph.arcs;
    std::erase_if(arcs, [](const analysis::Arc& arc) { return arc.shortcut; });
    json.rows("edges", arcs, [&](const analysis::Arc& arc) {
      write_fragments(arc.gaps, json.field("from", arc.from).field("to", arc.to));
      write_where(arc.where, json);
    });
  });
}

}  // namespace lagline::views

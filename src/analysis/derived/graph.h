// The state transition graph: calls are vertices, and the computation between them edges.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// What makes two calls the same vertex.
enum class VertexBy { function, site, path };

struct Vertex {
  Domain domain = Domain::mpi;
  std::string name;
  /// As much of the call path as tells it apart.
  std::vector<Frame> path;
  Fragments calls;
  uint64_t bytes = 0;
};

struct Arc {
  /// Indices into `Graph::vertices`.
  size_t from = 0;
  size_t to = 0;
  /// Of the largest of the edges that it joins.
  Where where;
  Fragments gaps;

  /// The arc has no figures and stands for a route that was left out.
  bool shortcut = false;
  /// For a shortcut: the vertices on that route.
  size_t skipped = 0;
};

struct Graph {
  std::vector<Vertex> vertices;
  std::vector<Arc> arcs;
  /// Of all vertices and edges, and of those that were left out.
  double time_s = 0;
  double left_out_s = 0;
  size_t left_out_vertices = 0;
};

Graph graph_of(const Result& result, VertexBy by);

/// Keeps the vertices that take most time or bound the edges that do, at most `most_vertices` of
/// them. Shortcuts keep the picture connected.
Graph cut_graph(const Graph& graph, size_t most_vertices);

}  // namespace lagline::analysis

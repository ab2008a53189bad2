// `lagline graph`: the state transition graph.
#include "cli/analyse_run.h"
#include "cli/command.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

constexpr long kDrawnVertices = 16;

analysis::VertexBy vertex_argument(const std::string& word) {
  if (word == "function") return analysis::VertexBy::function;
  if (word == "site") return analysis::VertexBy::site;
  if (word == "path") return analysis::VertexBy::path;
  throw UsageError("--by takes function, site or path, not '" + views::printable(word) + "'");
}

class GraphCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` wrote", "", true},
        {"--by", &by_, "What a vertex is: function, site or path (default)", "KIND"},
        {"--top", &top_, "Keep the N vertices that matter most (DOT: 16)", "N"},
        {"--all", &all_, "Keep every vertex, as JSON does"},
        {"--json", &json_, "Print JSON instead of Graphviz DOT"},
    };
  }

  int execute() override {
    const analysis::VertexBy by = vertex_argument(by_);
    if (top_ && all_) throw UsageError("--top and --all exclude each other; give one");
    if (top_ && *top_ < 2) throw UsageError("--top takes a number of vertices; give 2 or more");
    const analysis::Result result = analyse_run(folder_, {.read_traces = false});
    views::narrow_standard_output({folder_});
    warn_if_incomplete(result);
    analysis::Graph graph = graph_of(result, by);
    if (top_ || !(all_ || json_)) graph = cut_graph(graph, top_.value_or(kDrawnVertices));
    if (json_) {
      views::write_graph_json(graph, stdout);
    } else {
      views::write_graph_dot(graph, stdout);
    }
    return 0;
  }

 private:
  std::string folder_;
  std::string by_ = "path";
  std::optional<long> top_;
  bool all_ = false;
  bool json_ = false;
};

const RegisterCommand<GraphCommand> graph_command(
    "graph", "Draw the calls and the computation between them",
    "Examples:\n"
    "  lagline graph my-run | dot -Tsvg -o graph.svg\n"
    "  lagline graph my-run --by function --json");

}  // namespace
}  // namespace lagline::cli

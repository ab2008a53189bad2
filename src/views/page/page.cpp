// The page's data: what its pictures need, and the cells of the report's tables. types.js describes
// it for the scripts.
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/derived/stacks.h"
#include "views/page/page_file.h"
#include "views/page/page_samples.h"
#include "views/report/report.h"
#include "views/verdict.h"
#include "views/verdict_losses.h"
#include "views/views.h"

namespace lagline::views {
namespace {

constexpr size_t kMostHeatCells = 1 << 20;
constexpr size_t kMostHeatBins = 4096;
constexpr size_t kMostMatrixSide = 256;
constexpr size_t kMostPageVertices = 20;
constexpr char kUnmeasuredCell = '\xFF';

/// A byte of percent for each rank and each `merged` bins. Ranks are never merged here.
std::string heat_layer(const analysis::HeatMap& map, size_t merged,
                       float analysis::HeatCell::*field) {
  std::string layer;
  for (size_t row = 0; row * map.bins < map.cells.size(); ++row) {
    for (size_t first = 0; first < map.bins; first += merged) {
      double sum = 0;
      int count = 0;
      for (size_t bin = first; bin < std::min(first + merged, map.bins); ++bin) {
        if (std::isnan(map.at(row, bin).*field)) continue;
        sum += map.at(row, bin).*field;
        ++count;
      }
      layer += count > 0 ? static_cast<char>(std::lround(100 * sum / count)) : kUnmeasuredCell;
    }
  }
  return layer;
}

void describe_heat_map(const Result& result, Fields& heat) {
  using analysis::HeatCell;
  const analysis::HeatMap& map = result.heat_map;
  const size_t most_bins = std::clamp<size_t>(
      kMostHeatCells / std::max<size_t>(result.ranks.size(), 1), 32, kMostHeatBins);
  const size_t merged = std::max<size_t>(1, (map.bins + most_bins - 1) / most_bins);
  heat.show("bin_s", kSeconds, map.bin_s * merged);
  heat.show("bins", kCount, (map.bins + merged - 1) / merged);
  heat.object("layers", "", [&](Fields& layers) {
    for (const auto& [name, field] :
         {std::pair("speed", &HeatCell::speed), std::pair("wait", &HeatCell::wait),
          std::pair("off_core", &HeatCell::off_core), std::pair("gpu", &HeatCell::gpu_speed),
          std::pair("gpu_idle", &HeatCell::gpu_idle)}) {
      const std::string layer = heat_layer(map, merged, field);
      if (layer.find_first_not_of(kUnmeasuredCell) != std::string::npos) {
        layers.show(name, kWord, base64(layer));
      }
    }
  });
}

/// In a large job a cell stands for a block of pairs, and holds the busiest of them.
void describe_matrix(const Result& result, Fields& matrix) {
  size_t ranks = 1;
  for (const analysis::Message& message : result.messages) {
    ranks = std::max<size_t>(ranks, std::max(message.from, message.to) + size_t{1});
  }
  const size_t block = (ranks + kMostMatrixSide - 1) / kMostMatrixSide;
  std::map<std::pair<size_t, size_t>, analysis::Message> cells;
  for (const analysis::Message& message : result.messages) {
    analysis::Message& cell = cells[{message.from / block, message.to / block}];
    if (std::pair(message.bytes, message.count) > std::pair(cell.bytes, cell.count)) cell = message;
  }
  matrix.show("ranks", kCount, ranks);
  matrix.show("block", kCount, block);
  matrix.list("cells", "", {entries_of(cells), [](const auto& cell, Fields& row) {
                              describe_message(cell.second, row);
                            }});
}

void describe_stack(const analysis::Stack& stack, Fields& row) {
  row.show("frames", kName, stack.frames);
  row.show("time_s", kSeconds, stack.time_s);
  row.show("kind", kWord, frame_class(stack.kind));
}

/// Each region's own time.
std::vector<analysis::Stack> region_stacks(const analysis::RegionTree& tree) {
  std::vector<analysis::Stack> stacks;
  for (const analysis::RegionNode& node : tree.nodes) {
    const std::vector<std::string_view> path = tree.path_of(node);
    stacks.push_back(
        {.frames = {path.begin(), path.end()},
         .kind = node.is_call() ? analysis::FrameKind::call : analysis::FrameKind::code,
         .time_s = node.sums.exclusive_s});
  }
  return stacks;
}

void describe_ranked(const RankedLoss& loss, Fields& row) {
  size_t cell = 0;
  for (const char* key : {"gain", "when", "who", "why"})
    row.show(key, kName, loss.row.cells[cell++]);
  row.show("incident", kId, loss.incident);
  row.show("finding", kId, loss.finding);
}

void describe_stretch(const analysis::StepStretch& stretch, Fields& row) {
  row.show("end_s", kSeconds, stretch.end_s);
  row.show("median_s", kSeconds, stretch.median_s);
  row.show("longest_s", kSeconds, stretch.longest_s);
}

void describe_heat_row(const analysis::Rank& rank, Fields& row) {
  row.show("rank", kId, rank.rank);
  row.show("step", kId, rank.step);
  row.show("host", kName, rank.host);
}

void describe_page(const Result& result, Fields& page) {
  page.show("folder", kName, result.folder);
  page.show("label", kName, result.setup.label);
  page.show("judgement", kName, judgement_text(result));
  std::vector<std::string> hang;
  if (const auto& found = result.standstill.hang) {
    hang = found->reasons;
    hang.insert(hang.begin(), ending_of_waiting(result, *found));
  }
  page.show("hang", kName, hang);
  page.show("has_mpi", kFlag,
            std::ranges::count(result.calls, analysis::Domain::mpi, &analysis::Call::domain) > 0);
  page.object("report", "", [&](Fields& report) {
    describe_run(result, report);
    describe_losses(result, report);
    describe_overhead(result, report);
    report.list("ranks", "", {result.ranks, describe_heat_row});
  });
  page.list("losses", "", {ranked_losses(result, is_lone(result), true), describe_ranked});
  page.object("heat", "", [&](Fields& heat) { describe_heat_map(result, heat); });
  page.object("matrix", "", [&](Fields& matrix) { describe_matrix(result, matrix); });
  page.object("graph", "", [&](Fields& graph) {
    describe_graph(cut_graph(graph_of(result, analysis::VertexBy::site), kMostPageVertices), graph);
  });
  // A frame is drawn from 0.2% of the width on, and a click zooms in.
  constexpr double kLeastStackShare = 0.0002;
  page.list("sampled_stacks", "",
            {analysis::sampled_stacks(result, false, kLeastStackShare), describe_stack});
  page.list("stacks", "", {analysis::call_paths(result), describe_stack});
  page.list("region_stacks", "", {region_stacks(result.regions), describe_stack});
  page.list("memory", "",
            {analysis::fullest_spaces(result.memory),
             [](const auto* use, Fields& row) { describe_space(*use, row); }});
  page.object("samples", "", [&](Fields& samples) { describe_page_samples(result, samples); });
  page.list("steps", "", {result.loop.value_or(analysis::Loop{}).stretches, describe_stretch});
  const auto describe_tables = [&](Fields& tables) {
    tables.section = "Verdict";
    describe_standings(result, kMostPageRows, tables);
    describe_report(result, tables);
  };
  add_page_tables(describe_tables, page);
}

}  // namespace

void write_page(const Result& result, std::FILE* out) {
  write_page_of([&](Fields& page) { describe_page(result, page); }, out);
}

}  // namespace lagline::views

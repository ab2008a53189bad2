// The page's data: what its pictures need, and the cells of the report's tables. types.js describes
// it for the scripts.
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "analysis/derived/stacks.h"
#include "page_template.h"
#include "views/report/report.h"
#include "views/table/json.h"
#include "views/table/shown.h"
#include "views/verdict.h"
#include "views/verdict_losses.h"
#include "views/views.h"

namespace lagline::views {
namespace {

constexpr size_t kMostHeatCells = 1 << 20;
constexpr size_t kMostHeatBins = 4096;
constexpr size_t kMostPageRows = 20'000;
constexpr size_t kMostMatrixSide = 256;
constexpr size_t kMostPageVertices = 20;
/// Larger data is compressed. Smaller data stays text that can be searched.
constexpr size_t kMostPlainBytes = 2 << 20;
constexpr char kUnmeasuredCell = '\xFF';

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= uint8_t(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), 4) != Z_OK) {
    throw std::runtime_error("there is too little memory to compress the page");
  }
  packed.resize(size);
  return packed;
}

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
          std::pair("off_core", &HeatCell::off_core), std::pair("gpu", &HeatCell::gpu_speed)}) {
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
  row.show("kind", kWord,
           stack.kind == analysis::FrameKind::call    ? "call"
           : stack.kind == analysis::FrameKind::state ? "state"
                                                      : "");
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

void describe_heat_row(const analysis::Rank& rank, Fields& row) {
  row.show("rank", kId, rank.rank);
  row.show("step", kId, rank.step);
  row.show("host", kName, rank.host);
}

struct PageTable {
  std::string_view section;
  /// A list with all its data, which stays folded until it is wanted.
  bool is_whole = false;
  ShownTable shown;
};

/// Gathers the tables of a description.
struct PageTables : Fields {
  void exhibit(const Table& table, const Layout& layout) override {
    ShownTable shown = shown_table(table, layout, kMostPageRows);
    if (shown.is_blank()) return;
    std::erase_if(shown.columns, [&](const ShownColumn& column) {
      return !column.has_content && std::ranges::count(layout.details, column.key) > 0;
    });
    all.push_back({section, false, std::move(shown)});
  }
  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& /*look*/) override {
    for (ShownTable& shown : whole_tables(key, meaning, table, kMostPageRows)) {
      if (shown.rows > 0) all.push_back({section, true, std::move(shown)});
    }
  }

  std::vector<PageTable> all;
};

void describe_column(ShownColumn column, Fields& row) {
  if (column.unit->kind != Column::number) column.numbers.clear();
  row.show("heading", kName, column.heading);
  row.show("meaning", kName, column.meaning);
  row.show("is_id", kFlag, column.unit == &kId);
  row.show("is_share", kFlag, column.key == "share");
  row.show("texts", kName, column.texts);
  row.show("numbers", kNumber, column.numbers);
}

void describe_page_table(const PageTable& table, Fields& row) {
  row.show("section", kName, table.section);
  row.show("is_whole", kFlag, table.is_whole);
  row.show("title", kName, table.shown.title);
  row.show("rows", kCount, table.shown.rows);
  row.show("left_out", kCount, table.shown.rows_left_out);
  row.show("notes", kName, table.shown.notes);
  row.list("columns", "", {table.shown.columns, describe_column});
}

void describe_page(const Result& result, Fields& page) {
  page.show("folder", kName, result.folder);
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
  PageTables tables;
  tables.section = "Verdict";
  describe_standings(result, kMostPageRows, tables);
  describe_report(result, tables);
  page.list("tables", "", {tables.all, describe_page_table});
}

}  // namespace

void write_page(const Result& result, std::FILE* out) {
  constexpr std::string_view kSlot = "{{data}}";
  std::string data =
      json_of([&](Fields& page) { describe_page(result, page); }, {.with_shown = true});
  if (data.size() > kMostPlainBytes) data = '"' + base64(deflated(data)) + '"';
  const std::string_view html = kPageTemplate;
  const size_t slot = html.find(kSlot);
  for (const std::string_view part :
       {html.substr(0, slot), std::string_view(data), html.substr(slot + kSlot.size())}) {
    std::fwrite(part.data(), 1, part.size(), out);
  }
}

}  // namespace lagline::views

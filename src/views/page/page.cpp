// The page's data: the JSON report, and summaries in place of what grows with the ranks.
// types.js describes it for the scripts.
#include "views/page/page.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "analysis/derived/overview.h"
#include "analysis/derived/stacks.h"
#include "page_template.h"
#include "views/json_fields.h"
#include "views/report.h"
#include "views/verdict.h"
#include "views/words.h"

namespace lagline::views {
namespace {

constexpr size_t kMostHeatCells = 1 << 20;
constexpr size_t kMostHeatBins = 4096;
constexpr size_t kMostRowsByRank = 20'000;
constexpr size_t kMostRankedRows = 2000;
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

void put_heat_map(const analysis::Result& result, JsonWriter& json) {
  using analysis::HeatCell;
  const analysis::HeatMap& map = result.heat_map;
  const size_t most_bins = std::clamp<size_t>(
      kMostHeatCells / std::max<size_t>(result.ranks.size(), 1), 32, kMostHeatBins);
  const size_t merged = std::max<size_t>(1, (map.bins + most_bins - 1) / most_bins);
  json.field("bin_s", map.bin_s * merged).field("bins", (map.bins + merged - 1) / merged);
  json.key("layers").object([&] {
    for (const auto& [name, field] :
         {std::pair("speed", &HeatCell::speed), std::pair("wait", &HeatCell::wait),
          std::pair("off_core", &HeatCell::off_core), std::pair("gpu", &HeatCell::gpu_speed)}) {
      const std::string layer = heat_layer(map, merged, field);
      if (layer.find_first_not_of(kUnmeasuredCell) != std::string::npos) {
        json.field(name, base64(layer));
      }
    }
  });
}

void put_call_totals(const analysis::Result& result, JsonWriter& json) {
  json.rows("call_totals", analysis::call_totals(result), [&](const analysis::CallTotal& total) {
    const analysis::Call& call = total.sum;
    const double time_s = call.has_time() ? call.time_s : NAN;
    write_domain(call.domain, json.field("name", call.name));
    json.field("count", call.count).field("time_s", time_s);
    json.field("mean_s", time_s / call.count).field("bytes", call.bytes);
    json.field("max_s", call.has_time() ? total.max_s : NAN).field("max_rank", call.rank);
    if (call.untimed > 0) json.field("estimated", true);
  });
}

/// In a large job a cell stands for a block of pairs, and holds the busiest of them.
void put_matrix(const analysis::Result& result, JsonWriter& json) {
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
  json.field("ranks", ranks).field("block", block);
  json.rows("cells", cells, [&](const auto& entry) {
    json.field("from", entry.second.from).field("to", entry.second.to);
    json.field("count", entry.second.count).field("bytes", entry.second.bytes);
  });
}

void put_page_graph(const analysis::Result& result, JsonWriter& json) {
  const analysis::Graph graph =
      cut_graph(graph_of(result, analysis::VertexBy::site), kMostPageVertices);
  json.field("time_s", graph.time_s).field("left_out_s", graph.left_out_s);
  json.field("left_out_vertices", graph.left_out_vertices);
  json.rows("vertices", graph.vertices, [&](const analysis::Vertex& vertex) {
    write_fragments(vertex.calls, json.field("name", vertex.name));
    json.field("caller", vertex.path.empty() ? "" : frame_text(vertex.path.front()));
  });
  json.rows("arcs", graph.arcs, [&](const analysis::Arc& arc) {
    write_fragments(arc.gaps, json.field("from", arc.from).field("to", arc.to));
    write_where(arc.where, json.field("skipped", arc.skipped));
  });
}

void put_stacks(const analysis::Result& result, JsonWriter& json) {
  json.rows("stacks", analysis::stacks_of(result), [&](const analysis::Stack& stack) {
    json.field("frames", stack.frames).field("time_s", stack.time_s);
    json.field("kind", stack.is_call ? "call" : stack.is_sampled ? "sampled" : "");
  });
}

/// Cuts the tables that grow with the job. Returns what is then missing, in words.
std::vector<std::string> shorten_tables(analysis::Result& result) {
  std::vector<std::string> left_out;
  const auto drop_if_long = [&](const char* name, auto& rows) {
    if (rows.size() <= kMostRowsByRank) return;
    left_out.push_back(fmt::format("the {} of each rank", name));
    rows.clear();
  };
  drop_if_long("calls", result.calls);
  drop_if_long("messages", result.messages);
  drop_if_long("threads", result.threads);
  drop_if_long("counters", result.counters);

  const auto keep_first = [&](const char* name, auto& rows) {
    if (rows.size() <= kMostRankedRows) return;
    left_out.push_back(
        fmt::format("the {} {} with least time", count_text(rows.size() - kMostRankedRows), name));
    rows.resize(kMostRankedRows);
  };
  std::ranges::stable_sort(result.class_counts, std::greater(), &analysis::ClassCounts::time_s);
  keep_first("files", result.io.files);
  keep_first("parallel regions of ranks", result.parallel_regions);
  keep_first("counted places", result.class_counts);

  // Only the fullest rank of each space is drawn.
  const auto fullest = analysis::fullest_spaces(result.memory);
  for (analysis::SpaceUse& use : result.memory) {
    if (std::ranges::count(fullest, &use) > 0) continue;
    use.times_s.clear();
    use.bytes.clear();
    use.at_peak.clear();
    use.never_freed.reset();
  }
  return left_out;
}

std::string page_data(analysis::Result& result) {
  JsonWriter json(nullptr);
  json.object([&] {
    json.field("folder", result.folder).field("judgement", judgement_text(result));
    json.key("heat").object([&] { put_heat_map(result, json); });
    json.key("matrix").object([&] { put_matrix(result, json); });
    json.key("graph").object([&] { put_page_graph(result, json); });
    put_call_totals(result, json);
    put_stacks(result, json);

    json.field("left_out", shorten_tables(result));
    write_document(result, json.key("report"));
  });
  return json.take();
}

}  // namespace

void write_page(analysis::Result result, std::FILE* out) {
  constexpr std::string_view kSlot = "{{data}}";
  std::string data = page_data(result);
  if (data.size() > kMostPlainBytes) data = '"' + base64(deflated(data)) + '"';
  const std::string_view page = kPageTemplate;
  const size_t slot = page.find(kSlot);
  for (const std::string_view part :
       {page.substr(0, slot), std::string_view(data), page.substr(slot + kSlot.size())}) {
    std::fwrite(part.data(), 1, part.size(), out);
  }
}

}  // namespace lagline::views

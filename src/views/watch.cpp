#include "views/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "views/base/words.h"
#include "views/verdict.h"
#include "views/verdict_losses.h"

namespace lagline::views {
namespace {

constexpr size_t kMapColumns = 66;
constexpr double kMapSpanS = 60;
constexpr double kStalledS = 3;
constexpr double kPromisedLagS = 2;

struct Shade {
  float least_speed;
  char mark;
  const char* colour;
  const char* meaning;
};
constexpr Shade kShades[] = {{0.9F, '.', "2", "normal"},
                             {0.75F, 'o', "33", "under 90%"},
                             {0.55F, 'O', "1;33", "under 75%"},
                             {0, '#', "1;31", "under 55% speed"}};

std::string mark_text(float speed, bool colour) {
  for (const Shade& shade : kShades) {
    if (!(speed >= shade.least_speed)) continue;
    return colour ? fmt::format("\033[{}m{}\033[0m", shade.colour, shade.mark)
                  : std::string(1, shade.mark);
  }
  return " ";
}

/// The lower of a rank's own speed and its GPU's, as a mean over some bins. NaN if not measured.
float mean_speed(const analysis::HeatMap& map, size_t row, size_t first_bin, size_t end_bin) {
  float sum = 0;
  float count = 0;
  for (size_t bin = first_bin; bin < std::min(end_bin, map.bins); ++bin) {
    const float speed = std::fmin(map.at(row, bin).speed, map.at(row, bin).gpu_speed);
    if (std::isnan(speed)) continue;
    sum += speed;
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

/// The last minute. Ranks that share a line show the slowest of them.
std::vector<std::string> map_lines(const WatchState& state, size_t most_lines, bool colour) {
  const analysis::Result& result = state.result;
  const double mapped_s = result.wall_s - state.map_start_s;
  const analysis::HeatMap& map = result.heat_map;
  if (map.bins == 0) return {};
  const double span_s = std::min(mapped_s, kMapSpanS);
  const auto merged =
      static_cast<size_t>(std::max(1.0, std::ceil(span_s / kMapColumns / map.bin_s)));
  const auto end = static_cast<size_t>(std::ceil(mapped_s / map.bin_s / merged));
  const size_t first = end - std::min(end, kMapColumns);
  const size_t ranks = result.ranks.size();
  const size_t per_line = (ranks + most_lines - 1) / most_lines;
  std::vector<std::string> lines = {""};
  for (size_t top = 0; top < ranks; top += per_line) {
    const size_t bottom = std::min(ranks, top + per_line) - 1;
    const int rank = result.ranks[top].rank;
    std::string line = fmt::format(
        "{:>13} ", top == bottom ? fmt::format("rank {}", rank)
                                 : fmt::format("{}-{}", rank, result.ranks[bottom].rank));
    for (size_t column = first; column < end; ++column) {
      float speed = NAN;
      for (size_t row = top; row <= bottom; ++row) {
        speed = std::fmin(speed, mean_speed(map, row, column * merged, (column + 1) * merged));
      }
      line += mark_text(speed, colour);
    }
    lines.push_back(line);
  }
  lines.push_back(
      fmt::format("{:14}{:<10}{:>{}}", "",
                  fmt::format("{:.0f} s", state.map_start_s + map.bin_s * first * merged),
                  fmt::format("{:.0f} s", result.wall_s), std::max<size_t>(end - first, 11) - 10));
  std::string& key = lines.emplace_back(14, ' ');
  for (const Shade& shade : kShades) {
    key += fmt::format("{} {}  ", mark_text(shade.least_speed, colour), shade.meaning);
  }
  return lines;
}

std::vector<std::string> lines_of(auto&& write) {
  char* text = nullptr;
  size_t size = 0;
  std::FILE* memory = open_memstream(&text, &size);
  if (memory == nullptr) throw std::bad_alloc();
  TextWriter out(memory);
  write(out);
  std::fclose(memory);
  std::istringstream stream(std::string(text, size));
  std::free(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

double last_moved_s(const analysis::Rank& rank) {
  return rank.stopped_in ? rank.stopped_in->since_s : rank.last_call_s;
}

/// Forgets where ranks stand, unless one has stalled. Returns numbers that change with the
/// standstill: the ranks in the order of their groups, or the seconds at which they last moved.
std::vector<int> keep_stalled(analysis::Result& result) {
  std::vector<int> marks;
  if (const auto& hang = result.standstill.hang) {
    for (const analysis::HangGroup& group : hang->groups)
      marks.insert(marks.end(), group.ranks.begin(), group.ranks.end());
    return marks;
  }
  for (const analysis::Rank& rank : result.ranks) {
    if (has_stalled(rank, result)) marks.push_back(std::lround(last_moved_s(rank)));
  }
  if (!marks.empty()) return marks;
  for (analysis::Rank& rank : result.ranks) {
    rank.stopped_in.reset();
    rank.last_call.clear();
  }
  result.awaited_ranks.clear();
  result.deadlocked_ranks.clear();
  return {};
}

/// The verdict without its tables of incidents and findings. A running job is never complete.
std::vector<std::string> state_lines(analysis::Result& result) {
  result.incidents.clear();
  result.findings.clear();
  // Ranks on other hosts count as running for as long as they write.
  result.running = true;
  for (const std::string& problem : result.open_ends) std::erase(result.problems, problem);
  std::vector<std::string> lines =
      lines_of([&](TextWriter& out) { write_verdict(result, out, true); });
  std::erase(lines, "");
  return lines;
}

/// The first screen's list, without the evidence.
void write_largest(const analysis::Result& result, TextWriter& out) {
  constexpr size_t kMostShown = 6;
  std::vector<Row> rows;
  for (RankedLoss& loss : ranked_losses(result, is_lone(result), true)) {
    if (rows.size() < kMostShown) rows.push_back({std::move(loss.row.cells)});
  }
  out.blank_line();
  rows.empty() ? out.paragraph("no loss so far") : out.table(loss_columns(), rows);
}

std::string slowest_text(const WatchState& state) {
  constexpr double kRecentS = 2;
  const analysis::Result& result = state.result;
  const analysis::HeatMap& map = result.heat_map;
  if (map.bins == 0) return "";
  const auto first =
      static_cast<size_t>(std::max(0.0, result.wall_s - state.map_start_s - kRecentS) / map.bin_s);
  std::pair<float, int> slowest(INFINITY, 0);
  for (size_t row = 0; row < result.ranks.size(); ++row) {
    const float speed = mean_speed(map, row, first, map.bins);
    if (speed < slowest.first) slowest = {speed, result.ranks[row].rank};
  }
  if (std::isinf(slowest.first)) return "";
  return fmt::format(", slowest is rank {} at {} speed", slowest.second,
                     percent_text(slowest.first));
}

/// Empty while the view is as fresh as it should be.
std::string lag_text(const WatchState& state) {
  if (state.silent_s > kStalledS + state.look_s) {
    return fmt::format("rank {} last wrote {} ago", state.silent_rank,
                       seconds_text(state.silent_s));
  }
  if (state.lag_s <= kPromisedLagS) return "";
  return fmt::format("up to {} behind (a look takes {})", seconds_text(state.lag_s),
                     seconds_text(state.look_s));
}

}  // namespace

size_t unended_ranks(const analysis::Result& result) {
  return std::ranges::count_if(result.ranks, &analysis::Rank::is_unended);
}

bool has_stalled(const analysis::Rank& rank, const analysis::Result& result) {
  if (result.standstill.is_known) return result.standstill.hang.has_value();
  // By its own last write: a shared file system may show that late.
  return !rank.ended_normally && (rank.stopped_in || !rank.last_call.empty()) &&
         rank.start_s + rank.wall_s - last_moved_s(rank) > kStalledS;
}

bool is_same_incident(const analysis::Incident& a, const analysis::Incident& b) {
  return a.cause == b.cause && a.ranks == b.ranks && a.start_s <= b.end_s && b.start_s <= a.end_s;
}

std::vector<std::string> watch_screen(WatchState state, const Terminal& terminal) {
  constexpr size_t kMapFrameLines = 3;
  analysis::Result& result = state.result;
  if (result.ranks.empty()) return {"lagline: waiting for the job's first call"};
  const auto losses = lines_of([&](TextWriter& out) { write_largest(result, out); });
  keep_stalled(result);
  std::vector<std::string> lines = state_lines(result);
  if (const std::string lag = lag_text(state); !lag.empty()) {
    lines.insert(lines.begin() + 1, "  " + lag);
  }
  // The last row stays free, or the screen would scroll.
  const size_t used = lines.size() + losses.size() + kMapFrameLines + 1;
  const auto map = map_lines(state, std::max(terminal.rows, used + 2) - used, terminal.colour);
  lines.insert(lines.end(), map.begin(), map.end());
  lines.insert(lines.end(), losses.begin(), losses.end());
  lines.resize(std::min(lines.size(), terminal.rows - 1));
  return lines;
}

void WatchLog::add(WatchState state) {
  analysis::Result& result = state.result;
  if (result.ranks.empty()) return;
  TextWriter out(out_);
  const auto say = [&](const std::string& text) {
    out.paragraph(fmt::format("{:.1f} s: {}", result.wall_s, text), 0, Style::plain, 2);
  };
  const std::string lag = lag_text(state);
  say(fmt::format("{} of {} ranks running{}{}", unended_ranks(result), result.ranks.size(),
                  slowest_text(state), lag.empty() ? "" : "; " + lag));
  for (const analysis::Incident& incident : result.incidents) {
    const auto same = std::find_if(told_.begin(), told_.end(), [&](const analysis::Incident& old) {
      return is_same_incident(old, incident);
    });
    if (same != told_.end()) {
      *same = incident;
      continue;
    }
    told_.push_back(incident);
    const std::string place = brief_text(incident.where);
    say(fmt::format("{} {} since {:.1f} s{}: {}", ranks_text(incident.ranks),
                    name_of(incident.cause), incident.start_s, place.empty() ? "" : ", in " + place,
                    fmt::join(incident.evidence, "; ")));
  }
  const std::vector<RankedLoss> losses = ranked_losses(result, is_lone(result), true);
  if (const auto index = losses.empty() ? std::nullopt : losses[0].finding) {
    const analysis::Finding& finding = result.findings[*index];
    if (told_findings_.emplace(finding.kind, finding.ranks).second) {
      say(fmt::format("the largest loss so far is {}, {}: {}", finding.kind,
                      seconds_text(finding.lost_s), finding.evidence));
    }
  }
  std::vector<int> standstill = keep_stalled(result);
  if (!standstill.empty() && standstill != standstill_) {
    for (const std::string& line : state_lines(result)) out.unbroken(line);
  }
  standstill_ = std::move(standstill);
}

}  // namespace lagline::views

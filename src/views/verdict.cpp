#include "views/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/derived/overview.h"
#include "analysis/derived/unseen_waiting.h"
#include "views/report/report.h"
#include "views/table/shown.h"
#include "views/verdict_losses.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Rank;
using analysis::Result;

bool uses_mpi(const Result& result) {
  return std::any_of(result.calls.begin(), result.calls.end(),
                     [](const auto& call) { return call.domain == analysis::Domain::mpi; });
}

/// Empty if the ranks do not meet at all.
std::string_view way_between_ranks(const Result& result) {
  if (uses_mpi(result)) return "MPI";
  if (result.exchanges.empty()) return "";
  return result.exchanges.front().domain == analysis::Domain::gloo ? "Gloo" : "NCCL";
}

std::string size_text(const Result& result) {
  const size_t threads = std::max<size_t>(result.setup.threads, 1);
  if (is_lone(result)) return counted(threads, "thread");
  if (is_mixed(result)) return count_text(result.ranks.size()) + " processes";
  const std::string ranks = counted(result.ranks.size(), "rank");
  return threads > 1 ? fmt::format("{} of {}", ranks, counted(threads, "thread")) : ranks;
}

bool is_witnessed(const Result& result) {
  return std::any_of(result.sources.begin(), result.sources.end(),
                     [](const auto& source) { return source.name == "switches" && source.active; });
}

/// Without work that repeats, only what is witnessed directly can show.
bool is_regular(const Result& result) {
  constexpr double kLeastCoverage = 0.25;
  // Coverage runs from the first call to the last, which may be a small part of a plain program.
  double stepped_s = 0;
  for (const analysis::Edge& edge : result.edges) stepped_s += edge.gaps.time_s;
  for (const analysis::Site& site : result.sites) stepped_s += site.calls.time_s;
  const double total_s = result.time.total_s();
  const double stepped = stepped_s < total_s ? stepped_s / total_s : 1;
  return stepped * result.coverage.value_or(0) >= kLeastCoverage;
}

constexpr double kShortestJudgedS = 0.5;
/// Of the run. The headline does not pass over so much.
constexpr double kLargeShare = 0.1;

double total_gain_s(const Result& result) {
  double gain_s = 0;
  for (const analysis::Incident& incident : result.incidents) gain_s += incident.lost_s;
  for (const analysis::Finding& finding : result.findings) gain_s += finding.lost_s;
  return gain_s;
}

/// Empty unless it is much of the run.
std::string unseen_waiting_text(const Result& result) {
  const analysis::UnseenWaiting unseen = analysis::unseen_waiting(result);
  const auto [time_s, what] = std::max<std::pair<double, std::string_view>>(
      {{unseen.outside_s, "on pipes, sockets or other programs"},
       {unseen.for_brief_threads_s, "for threads too brief to sample"},
       {unseen.for_brief_processes_s, "for processes that were not sampled"}});
  if (time_s < kLargeShare * result.wall_s || result.wall_s < kShortestJudgedS) return "";
  return fmt::format(", of which {} is waiting {}", seconds_text(time_s), what);
}

/// The samples say nothing of what the job waits for outside itself, or of denormal numbers. Nor is
/// it well with a GPU that mostly waits.
bool shows_no_waste(const Result& result) {
  using analysis::SampleState;
  double outside_s = 0;
  for (const SampleState state : {SampleState::pipe, SampleState::socket, SampleState::child,
                                  SampleState::events, SampleState::other_sleep}) {
    outside_s += result.samples.state_s[static_cast<size_t>(state)];
  }
  double starved_s = 0, seen_s = 0;
  for (const analysis::GpuUse& use : result.gpu.devices) {
    starved_s += use.all_starved_s();
    seen_s += use.known_s();
  }
  const bool starves =
      starved_share_of_steps(result).value_or(seen_s > 0 ? starved_s / seen_s : 0) > 0.5;
  return result.samples.has_stacks && !starves && outside_s < result.samples.sampled_s / 2 &&
         std::ranges::none_of(result.ranks, &Rank::had_denormals);
}

std::string headline(const Result& result) {
  std::string text = fmt::format("lagline: {}{} on {}", seconds_text(result.wall_s),
                                 result.running ? " so far" : "", size_text(result));
  if (result.steps > 1) text += fmt::format(" in {} launches", result.steps);
  return text + judgement_text(result);
}

void write_empty_run(const Result& result, TextWriter& out) {
  out.paragraph(fmt::format("lagline: nothing was recorded of {} in {}",
                            result.program.empty() ? "the command" : result.program,
                            seconds_text(result.wall_s)),
                0, Style::strong);
  for (const std::string& problem : result.problems) out.paragraph(problem, 2, Style::alarm, 2);
  for (const std::string& note : result.notes) out.paragraph(note, 2, Style::plain, 2);
  if (!result.notes.empty() || !result.problems.empty()) return;
  out.paragraph(
      "Only launchers, shells and small tools were seen, which are left alone (--only NAME records "
      "one). If your program did start, it may be static or setuid, or its launcher dropped "
      "LD_PRELOAD; then put `lagline run` after the launcher. `lagline doctor` says what can be "
      "measured here.");
}

void write_standings(const Result& result, TextWriter& out, size_t most) {
  if (result.standstill.hang) return write_hang(result, out, most);
  if (const std::vector<std::string>& reports = result.standstill.reports; !reports.empty()) {
    out.paragraph(
        fmt::format("the job stood still {}; see {} in the run",
                    reports.size() > 1 ? counted(reports.size(), "time") : "once", reports.front()),
        2, Style::alarm, 2);
  }
  write_exhibits([&](Fields& report) { describe_standings(result, most, report); }, out);
  if (!result.deadlocked_ranks.empty()) {
    out.paragraph(ranks_text(result.deadlocked_ranks) + " wait for each other: a deadlock", 2,
                  Style::alarm);
  }
  if (!result.awaited_ranks.empty()) {
    const bool apart = result.steps == 1 && analysis::host_totals(result).size() > 1;
    const std::string ranks = apart ? ranks_by_host_text(result, 0, result.awaited_ranks)
                                    : ranks_text(result.awaited_ranks);
    out.paragraph("the waiting leads back to " + ranks, 2, Style::alarm);
  }
}

/// A line is broken between parts, never within one.
void write_parts(const std::vector<std::string>& parts, TextWriter& out) {
  std::string line;
  for (const std::string& part : parts) {
    if (!line.empty() && line.size() + part.size() + sizeof "  " + 2 > TextWriter::kColumns) {
      out.paragraph(std::exchange(line, ""));
    }
    line += (line.empty() ? "" : "   ") + part;
  }
  out.paragraph(line);
}

/// Where the ranks' waiting has been followed. Elsewhere it would only repeat the headline.
void write_account(const Result& result, TextWriter& out) {
  if (result.ranks.size() < 2 || way_between_ranks(result).empty() ||
      result.wall_s < kShortestJudgedS)
    return;
  std::vector<std::string> parts;
  for (auto [name, time_s] : result.account.parts()) {
    if (name == "small-losses" || name == "unexplained-waiting")
      std::ranges::replace(name, '-', ' ');
    if (name == "finish" && result.standstill.hang) name = "standstill";
    if (time_s >= 0.01 * result.wall_s)
      parts.push_back(fmt::format("{} {}", name, seconds_text(time_s)));
  }
  write_parts(parts, out);
}

/// Equal totals would pass for an all-clear while ranks wait for each other in turn.
bool totals_tell_balance(const Result& result) {
  const auto hides_in_totals = [](const analysis::Finding& finding) {
    return finding.is_in_turn || finding.kind == "dependency";
  };
  // Ranks that never communicate, as in a pool, idle elsewhere.
  return result.time.communication_s > 0 &&
         result.account.unexplained_s < kLargeShare * result.wall_s &&
         std::ranges::none_of(result.findings, hides_in_totals);
}

/// How long the ranks that stand in a call have done so, if none has made a call since.
double standstill_s(const Result& result) {
  if (result.standstill.hang) return result.standstill.hang->still_s;
  double last_s = 0;
  bool stands = false;
  for (const Rank& rank : result.ranks) {
    stands = stands || rank.stopped_in;
    last_s = std::max(last_s, rank.stopped_in       ? rank.stopped_in->since_s
                              : rank.ended_normally ? 0
                                                    : rank.last_call_s);
  }
  return stands ? result.wall_s - last_s : 0;
}

void write_time_split(const Result& result, TextWriter& out) {
  const analysis::TimeSplit& time = result.time;
  if (time.total_s() <= 0) return;
  const std::string_view way = way_between_ranks(result);
  const std::pair<std::string_view, double> shares[] = {
      {"compute", time.compute_s}, {way.empty() ? "NCCL" : way, time.communication_s},
      {"sync", time.sync_s},       {"GPU calls", time.gpu_calls_s},
      {"I/O", time.io_s},          {"set-up", time.setup_s},
      {"asleep", time.asleep_s}};
  std::vector<std::string> parts;
  for (const auto& [name, time_s] : shares) {
    const double share = time_s / time.total_s();
    if (share >= 0.005) parts.push_back(fmt::format("{} {}", name, percent_text(share)));
  }
  if (result.efficiency && result.ranks.size() > 1 && !is_mixed(result) &&
      totals_tell_balance(result)) {
    parts.push_back(fmt::format("load balance {:.2f}", result.efficiency->load_balance));
  }
  if (const std::optional<double> working = working_share_of_threads(result)) {
    parts.push_back("threads busy " + percent_text(*working));
  }
  if (result.coverage && (result.coverage >= 0.005 || !is_lone(result)))
    parts.push_back("coverage " + percent_text(*result.coverage));
  if (const std::string own = overhead_text(result);
      !own.empty() && result.wall_s >= kShortestJudgedS) {
    parts.push_back("overhead " + own);
  }
  write_parts(parts, out);
}

/// MPI's users know from the coverage what cannot be seen. Others would take silence for health.
void write_reach(const Result& result, TextWriter& out) {
  if (is_regular(result) || uses_mpi(result) || result.wall_s < kShortestJudgedS ||
      !result.gpu.devices.empty() || result.loop) {
    return;
  }
  out.paragraph(
      "Too little repeats between calls to judge its speed, so only lost core time shows. "
      "Mark its steps with <lagline/regions.h> to see more.",
      2, Style::faint);
}

/// If they were there all along, nothing shows what the work takes without them.
void write_denormals(const Result& result, TextWriter& out) {
  if (std::ranges::none_of(result.ranks, &Rank::had_denormals) || result.wall_s < kShortestJudgedS)
    return;
  out.paragraph(
      "The CPU's flags show denormal numbers, which are slow. What they cost is not known, since "
      "no slowdown began with them. A run that flushes them to zero tells, and may change results.",
      2, Style::faint);
}

}  // namespace

std::string judgement_text(const Result& result) {
  const analysis::Account& account = result.account;
  if (const double still_s = standstill_s(result);
      result.standstill.hang || still_s >= kLargeShare * result.wall_s) {
    return fmt::format(", the last {} at a standstill", seconds_text(still_s));
  }
  const double gain_s = total_gain_s(result);
  const auto costs = [](const auto& loss) { return loss.lost_s > 0; };
  const auto losses = std::ranges::count_if(result.incidents, costs) +
                      std::ranges::count_if(result.findings, costs);
  if (account.unexplained_s >= std::max(gain_s, kLargeShare * result.wall_s)) {
    return fmt::format(", of which {} is waiting with no known culprit",
                       seconds_text(account.unexplained_s));
  }
  if (gain_s < kLargeShare * result.wall_s && result.complete()) {
    if (std::string unseen = unseen_waiting_text(result); !unseen.empty()) return unseen;
  }
  if (losses > 0) {
    const std::string_view them = losses > 1 ? "these" : "this";
    // Such gains overlap or are too high, so what would be left is not known.
    if (gain_s >= result.wall_s) return fmt::format(", most of it lost to {}", them);
    return fmt::format("; about {} with {} put right", seconds_text(result.wall_s - gain_s), them);
  }
  if (!result.complete()) return "";
  if (result.wall_s < kShortestJudgedS) return ", too short to judge";
  if (account.minor_s >= kLargeShare * result.wall_s) {
    return fmt::format(", of which {} is waiting of many small kinds",
                       seconds_text(account.minor_s));
  }
  if (account.transfer_s > account.work_s) {
    return fmt::format(", of which {} is moving data", seconds_text(account.transfer_s));
  }
  const std::string no_waste = shows_no_waste(result) ? ", no waste and" : ",";
  if (is_regular(result)) return no_waste + " no disturbance found";
  if (is_witnessed(result) && !uses_mpi(result)) return no_waste + " no disturbance witnessed";
  return "; too little repeats to judge its speed";
}

bool is_lone(const Result& result) { return result.ranks.size() == 1 && !uses_mpi(result); }

bool is_mixed(const Result& result) {
  const auto differs = [&](const Rank& rank) {
    return rank.executable != result.ranks.front().executable;
  };
  return !uses_mpi(result) && std::any_of(result.ranks.begin(), result.ranks.end(), differs);
}

void write_verdict(const Result& result, TextWriter& out, bool brief) {
  if (result.ranks.empty()) return write_empty_run(result, out);
  out.paragraph(headline(result), 0, Style::strong);
  const size_t most = brief ? 4 : 20;
  for (size_t i = 0; i < std::min(result.problems.size(), most); ++i) {
    out.paragraph("incomplete: " + result.problems[i], 2, Style::alarm, 2);
  }
  write_standings(result, out, most);
  // What holds the time says more than a trifle that was lost.
  const bool phases_lead = result.samples.has_stacks && result.complete() &&
                           total_gain_s(result) < kLargeShare * result.wall_s;
  const auto write_phases = [&] {
    if (!write_gpu_phases(result, out)) write_sample_summary(result, out);
  };
  if (phases_lead) write_phases();
  write_losses(result, out, is_lone(result), brief);
  out.blank_line();
  write_account(result, out);
  write_time_split(result, out);
  if (!phases_lead) write_phases();
  if (result.start_up) out.paragraph(result.start_up->evidence);
  write_extension_summaries(result, out);
  if (total_gain_s(result) < kLargeShare * result.wall_s) write_reach(result, out);
  if (phases_lead) write_denormals(result, out);
}

void write_summary(const Result& result, std::FILE* file) {
  TextWriter out(file);
  write_verdict(result, out, true);
  if (!result.ranks.empty()) out.unbroken("  next: lagline report " + shell_word(result.folder));
  std::fflush(file);
}

}  // namespace lagline::views

#include "analysis/analyse.h"

#include "analysis/diagnose/incidents.h"
#include "analysis/diagnose/naming.h"
#include "analysis/diagnose/repeats.h"
#include "analysis/diagnose/small_messages.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/domains/samples/waste/idle_charges.h"
#include "analysis/domains/samples/waste/kinds.h"
#include "analysis/domains/samples/waste/pools.h"
#include "analysis/job/communicators.h"
#include "analysis/job/endings.h"
#include "analysis/job/heat_map.h"
#include "analysis/job/merge.h"
#include "analysis/job/ranks.h"
#include "analysis/job/reading.h"
#include "analysis/replay/waits.h"

namespace lagline::analysis {
namespace {

double wall_seconds(const format::Run& run, const std::vector<Process>& processes) {
  // A launcher that stops a job takes its time after the ranks have gone.
  const bool was_stopped = std::ranges::any_of(processes, [](const Process& process) {
    return process.rank.stopped_in && is_between_ranks(process.rank.stopped_in->domain);
  });
  double wall_s = run.exit && !was_stopped
                      ? RunClock{-run.manifest.start_unix_ns}.seconds(run.exit->unix_ns)
                      : 0;
  for (const Process& process : processes) {
    wall_s = std::max(wall_s, process.rank.start_s + process.rank.wall_s);
  }
  return wall_s;
}

/// A standstill is no slowness: no advice on speed gains its time.
void drop_losses_of_hang(Result& result) {
  if (!result.standstill.hang) return;
  const double still_s = result.standstill.hang->still_s;
  const auto is_of_hang = [&](const auto& loss) {
    return loss.lost_s >= still_s / 2 &&
           std::optional<double>(loss.end_s).value_or(result.wall_s) > result.wall_s - still_s / 2;
  };
  std::erase_if(result.incidents, is_of_hang);
  std::erase_if(result.findings, is_of_hang);
}

/// The first stands for those that are much the same.
void keep_longer(const std::optional<Loop>& loop, std::optional<Loop>& kept) {
  const auto length_s = [](const std::optional<Loop>& of) {
    return of ? of->end_s - of->start_s : 0;
  };
  if (length_s(loop) > 1.5 * length_s(kept)) kept = loop;
}

/// Gives all lanes bins of one width.
std::vector<Step> steps_of(std::vector<Process>& ranks, std::vector<Helper>& helpers,
                           const Places& places, double wall_s) {
  double bin_s = 0;
  size_t bins = 0;
  for (const Process& process : ranks) {
    for (const Track& track : process.tracks) bin_s = std::max(bin_s, track.lane.bin_s);
  }
  for (const Helper& helper : helpers) {
    for (const Track& track : helper.tracks) bin_s = std::max(bin_s, track.lane.bin_s);
  }
  std::vector<Step> steps;
  for (Process& process : ranks) {
    if (steps.size() <= static_cast<size_t>(process.rank.step)) steps.push_back({places});
    steps.back().processes.push_back(&process);
    if (process.loop) {
      std::tie(process.loop->rank, process.loop->step) =
          std::tie(process.rank.rank, process.rank.step);
      keep_longer(process.loop, steps.back().loop);
    }
    steps.back().own_pids.emplace(process.rank.host, process.rank.pid);
    for (Track& track : process.tracks) {
      track.lane.widen(bin_s);
      track.rank = &process.rank;
      bins = std::max(bins, track.lane.end_bin());
      steps.back().tracks.push_back(&track);
      if (!track.lane.uuid.empty()) ++steps.back().gpu_users[track.lane.uuid];
    }
  }
  for (Helper& helper : helpers) {
    if (steps.empty()) break;
    Step& step = steps[helper.rank.step];
    step.own_pids.emplace(helper.rank.host, helper.rank.pid);
    for (Track& track : helper.tracks) {
      track.lane.widen(bin_s);
      track.rank = &helper.rank;
      step.helper_tracks.push_back(&track);
      if (!track.lane.uuid.empty()) ++step.gpu_users[track.lane.uuid];
    }
  }
  for (Step& step : steps) {
    step.bin_s = bin_s;
    step.bins = bins;
    step.least_cost_s = least_cost_s(wall_s);
  }
  return steps;
}

void settle_incidents(Result& result) {
  std::stable_sort(result.incidents.begin(), result.incidents.end(),
                   [](const Incident& a, const Incident& b) { return a.lost_s > b.lost_s; });
  result.undisturbed_s = result.wall_s;
  for (const Incident& incident : result.incidents) {
    if (incident.cause != Cause::more_work) result.undisturbed_s -= incident.lost_s;
  }
  result.undisturbed_s = std::max(0.0, result.undisturbed_s);
}

}  // namespace

Result analyse(const format::Run& run, const Options& options) {
  Result result;
  result.folder = run.folder.string();
  result.program = run.manifest.program;
  result.start_unix_s = run.manifest.start_unix_ns * kSecondsPerNs;
  result.notes = run.notes;
  result.setup.label = run.manifest.label;
  result.setup.job_id = run.manifest.job_id;

  options.stage_done("opened the run");
  Places places(run.symbols);
  std::vector<Process> ranks = read_processes(run, options, places, result);
  result.wall_s = wall_seconds(run, ranks);
  std::vector<Helper> helpers = keep_ranks(ranks, result);
  join_communicators(ranks, result);
  const SiteIndex sites = merge_graph(ranks, places, result);

  std::vector<Step> steps = steps_of(ranks, helpers, places, result.wall_s);
  Undisputed undisputed;
  for (Step& step : steps) {
    keep_longer(step.loop, result.loop);
    find_awaited(step.processes, result);
    if (!step.tracks.empty()) undisputed.add(find_variance(step, result));
    result.self_crowded_s += step.self_crowded_s;
  }
  if (!steps.empty()) result.heat_map = heat_map_of(ranks, steps[0].bin_s, steps[0].bins);
  for (Process& process : ranks) process.tracks = std::vector<Track>();

  merge_tables(ranks, result);
  options.stage_done("compared the ranks");
  if (options.read_traces && result.traced)
    result.waits = find_waits(run, options, steps, places, sites);
  add_problems(ranks, run, result);
  publish_ranks(ranks, result);
  for (const Helper& helper : helpers) {
    for (const auto& extension : helper.extensions) extension->publish_helper(helper.rank, result);
  }
  conclude_extensions(result, options);
  result.findings = without_repeats(result.findings);
  for (Incident& incident : result.incidents) incident = named(incident, result);
  for (Finding& finding : result.findings) finding = named(finding, result);
  Losses losses = with_waste(result, undisputed.paths, waste_rules());
  result.incidents = std::move(losses.incidents);
  result.findings = std::move(losses.findings);
  result.start_up = std::move(losses.start_up);
  for (const Step& step : steps) {
    if (std::optional<Finding> small = find_small_messages(step, result, undisputed))
      result.findings.push_back(std::move(*small));
  }
  if (std::optional<Finding> uneven = find_uneven_pool(result))
    result.findings.push_back(std::move(*uneven));
  drop_losses_of_hang(result);
  result.gpu.idle = charge_gpu_idle_time(result);
  settle_incidents(result);
  settle_tables(result);
  for (Finding& finding : result.findings)
    finding.at_most_s = std::max(finding.at_most_s, finding.lost_s);
  result.account = account_of(result, undisputed);
  options.stage_done("merged the tables");
  return result;
}

}  // namespace lagline::analysis

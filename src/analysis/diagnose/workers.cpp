#include "analysis/diagnose/workers.h"

#include <numeric>
#include <utility>

#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

double total_s(const CodeTime& code) {
  return std::accumulate(code.windows.begin(), code.windows.end(), 0.0,
                         [](double sum_s, Spent spent) { return sum_s + spent.time_s; });
}

/// The thread that starts a parallel region runs it between other calls than the rest of its team.
void join_regions(Workers& workers, const Places& places) {
  std::map<std::string, uint64_t> by_label;
  for (const Worker& worker : workers.all) {
    for (const CodeTime& code : worker.itinerary().codes) {
      const Where where = places.where(code.place);
      // The moments at a region's edges would only blur its mean fragment.
      if (where.label.empty() || !where.call.empty() || total_s(code) < workers.span_s() / 100)
        continue;
      workers.aliases[code.place] = by_label.try_emplace(where.label, code.place).first->second;
    }
  }
}

/// A worker has a share unless it does little, and none of the code that takes most time.
void find_shares(Workers& workers) {
  std::map<uint64_t, double> by_place;
  std::vector<double> work_s;
  for (const Worker& worker : workers.all) {
    double& own_s = work_s.emplace_back();
    for (const CodeTime& code : worker.itinerary().codes) {
      if (workers.is_waiting(code.awaits)) continue;
      own_s += total_s(code);
      by_place[code.place] += total_s(code);
    }
  }
  if (by_place.empty()) return;
  const uint64_t main_place = heaviest(by_place);
  const double mean_s = std::reduce(work_s.begin(), work_s.end()) / work_s.size();
  for (size_t i = 0; i < work_s.size(); ++i) {
    // A master's last sleep before a request comes is no work either. A team has no such master.
    const Activity all = workers.all[i].track->lane.total();
    const double asleep_s = workers.kind == Workers::Kind::threads
                                ? 0
                                : std::min(all.blocked_s, all.idle_work_s + all.rare_sleep_s);
    workers.all[i].has_share =
        work_s[i] - asleep_s >= kLeastShareOfWork * mean_s ||
        std::ranges::count(workers.all[i].itinerary().codes, main_place, &CodeTime::place) > 0;
  }
  // Masters are few. If half of the ranks have so little, a serial section has all the time.
  if (workers.kind == Workers::Kind::ranks && 2 * workers.sharers() <= workers.all.size()) {
    for (Worker& worker : workers.all) worker.has_share = true;
  }
}

/// Whichever thread of a team is late, the rank's code takes that much longer.
Itinerary with_team(Itinerary itinerary) {
  // By a call's place, then that of the code before it: the waiting that snapshots show.
  std::map<uint64_t, std::map<uint64_t, double>> waits_s;
  for (Snapshot& step : itinerary.snapshots) {
    const StepKind& kind = itinerary.kinds[step.kind];
    if (kind.call.awaits != Awaits::threads) continue;
    waits_s[kind.call.place][kind.gap.place] += step.call_s;
    step.gap_s += std::exchange(step.call_s, 0);
    step.gap_preempted_s += std::exchange(step.call_preempted_s, 0);
    step.in_call = false;
  }
  for (StepKind& kind : itinerary.kinds) {
    if (kind.call.awaits != Awaits::threads) continue;
    kind.gap.usual_s += kind.call.usual_s;
    kind.gap.scatter_s += kind.call.scatter_s;
  }
  std::vector<CodeTime> moved;
  for (CodeTime& call : itinerary.codes) {
    double all_s = 0;
    for (const auto& [before, wait_s] : waits_s[call.place]) all_s += wait_s;
    if (all_s <= 0) continue;
    for (const auto& [before, wait_s] : waits_s[call.place]) {
      const auto share = static_cast<float>(wait_s / all_s);
      const bool is_counted = std::ranges::count(itinerary.codes, before, &CodeTime::place) > 0;
      CodeTime& part = moved.emplace_back(CodeTime{before, {}, share * call.preempted_s});
      for (const Spent spent : call.windows) {
        part.windows.push_back({share * spent.time_s, is_counted ? 0 : share * spent.count});
      }
    }
    call.windows.clear();
  }
  std::erase_if(itinerary.codes, [](const CodeTime& code) { return code.windows.empty(); });
  std::ranges::move(moved, std::back_inserter(itinerary.codes));
  return itinerary;
}

bool is_in_team(const Track& track) {
  const Itinerary& itinerary = track.itinerary;
  return itinerary.meets_threads && itinerary.until_s - itinerary.from_s > track.rank->wall_s / 2;
}

/// A job may use MPI too, if only to start. The one in which it waits more is followed.
bool meet_in_rounds(const Step& step) {
  double with_rounds = 0, in_rounds_s = 0, in_mpi_s = 0;
  for (const Process* process : step.processes) {
    with_rounds += process->exchanges.rounds ? 1 : 0;
    in_rounds_s += process->exchanges.waited_s;
    for (const Call& call : process->calls) {
      in_mpi_s += call.domain == Domain::mpi && call.role != Role::setup ? call.time_s : 0;
    }
  }
  return with_rounds >= kNearlyAll * step.processes.size() && in_rounds_s >= in_mpi_s;
}

/// Without the windows that begin earlier.
Itinerary rounds_from(double from_s, Itinerary rounds) {
  const double first = std::ceil(from_s / rounds.window_s);
  rounds.from_s = std::min(first * rounds.window_s, rounds.until_s);
  for (CodeTime& code : rounds.codes) {
    const double skipped = std::clamp<double>(first - rounds.first_window, 0, code.windows.size());
    std::fill_n(code.windows.begin(), static_cast<size_t>(skipped), Spent{});
  }
  return rounds;
}

Workers gather(Workers::Kind kind, std::vector<Worker> all, const Places& places) {
  std::erase_if(all, [](const Worker& worker) { return worker.itinerary().codes.empty(); });
  Workers workers{.kind = kind, .all = std::move(all), .from_s = INFINITY};
  for (const Worker& worker : workers.all) {
    workers.from_s = std::min(workers.from_s, worker.itinerary().from_s);
    workers.until_s = std::max(workers.until_s, worker.itinerary().until_s);
  }
  if (workers.all.size() < 2 || workers.span_s() <= 0) return {};
  std::ranges::stable_sort(workers.all, {}, &Worker::id);
  if (kind == Workers::Kind::threads) join_regions(workers, places);
  find_shares(workers);
  return workers;
}

}  // namespace

Workers team_of(const Process& process, const Places& places) {
  std::vector<Worker> team;
  for (const Track& track : process.tracks) {
    if (is_in_team(track)) team.push_back({&track, static_cast<int>(track.thread)});
  }
  return gather(Workers::Kind::threads, std::move(team), places);
}

Workers workers_of(const Step& step) {
  const Process& first = *step.processes.front();
  if (step.processes.size() == 1) return team_of(first, step.places);
  const bool by_rounds = meet_in_rounds(step);
  // Other processes may be steps of a script, which share no work.
  if (!first.world_rank && first.launcher_size <= 1 && !by_rounds) return {};
  const bool are_ranks = first.world_rank || by_rounds;
  double from_s = step.loop && step.loop->is_training ? step.loop->start_s : 0;
  for (const Process* process : step.processes) {
    if (process->exchanges.rounds) from_s = std::max(from_s, process->exchanges.rounds->from_s);
  }
  std::vector<Worker> ranks;
  for (const Process* process : step.processes) {
    const auto main = std::ranges::find_if(process->tracks, &Track::main);
    if (main == process->tracks.end() || (by_rounds && !process->exchanges.rounds)) continue;
    Worker& rank = ranks.emplace_back(Worker{&*main, process->rank.rank});
    if (!are_ranks) continue;
    for (const Track& track : process->tracks) {
      const bool helps = track.lane.kind == Lane::Kind::gpu || is_in_team(track);
      if (helps && !track.main) rank.helpers.push_back(&track);
    }
    if (by_rounds) {
      rank.of_rank = std::make_shared<Itinerary>(rounds_from(from_s, *process->exchanges.rounds));
    } else if (is_in_team(*main)) {
      rank.of_rank = std::make_shared<Itinerary>(with_team(main->itinerary));
    }
  }
  Workers workers = gather(are_ranks ? Workers::Kind::ranks : Workers::Kind::processes,
                           std::move(ranks), step.places);
  workers.by_rounds = by_rounds;
  workers.bins = {step.bin_s, 0, step.untimed_wait_s.size()};
  workers.untimed_wait_s = step.untimed_wait_s;
  return workers;
}

}  // namespace lagline::analysis

#include "analysis/diagnose/delay_findings.h"

#include <fmt/format.h>

#include <numeric>

#include "analysis/base/wording.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

std::vector<int> ids_of(const Workers& workers, const std::vector<size_t>& indices) {
  std::vector<int> ids;
  ids.reserve(indices.size());
  for (const size_t index : indices) ids.push_back(workers.all[index].id);
  std::ranges::sort(ids);
  return ids;
}

class DelayWriter {
 public:
  DelayWriter(const Delay& delay, const Workers& workers, const EvenWork& even)
      : delay_(delay),
        workers_(workers),
        even_(even),
        noun_(workers.kind == Workers::Kind::threads ? "thread" : "rank") {}

  void describe(Finding& finding) const {
    describe_kind(finding);
    const bool are_all_late =
        finding.kind == "imbalance" && delay_.workers.size() == workers_.all.size();
    if (!workers_.by_rounds || (finding.kind != "stragglers" && !are_all_late)) return;
    finding.kind = "stragglers";
    finding.is_in_turn = true;
    finding.evidence = fmt::format(
        "ranks are late in turn: over all steps, the last one works {} longer than their mean",
        seconds_text(delay_.shared_s));
  }

 private:
  void describe_kind(Finding& finding) const {
    switch (delay_.kind) {
      case Delay::Kind::imbalance:
        return describe_imbalance(finding);
      case Delay::Kind::stalls:
        finding.kind = "stragglers";
        finding.evidence = fmt::format("{}s are late in turn: {}", noun_, stalls_text());
        finding.advice = fmt::format(
            "Find what makes this code take longer then, and take it out. Shared evenly, or done "
            "by all {}s in the same step, it would gain {}.",
            noun_, seconds_text(delay_.shared_s));
        return;
      case Delay::Kind::scatter:
        finding.kind = "stragglers";
        finding.evidence = fmt::format(
            "{0}s are late in turn: this code takes {1} on average, and {2} on the {0} that is "
            "last",
            noun_, seconds_text(delay_.even_fragment_s), seconds_text(delay_.fragment_s));
        finding.advice = fmt::format(
            "Give all {}s equal work in each step, or have them meet less often.", noun_);
        return;
      case Delay::Kind::dependency:
        finding.kind = "dependency";
        finding.evidence = fmt::format(
            "even with equal work, {}s would wait {} of the time for each other's results, as when "
            "a pipeline fills and drains",
            noun_, percent_text(delay_.shared_s / workers_.span_s()));
        finding.advice = fmt::format(
            "Pass the work on in more and smaller pieces, or give a {} other work while it waits.",
            noun_);
    }
  }

  std::string stalls_text() const {
    const double count = std::max(1.0, std::round(delay_.stalls));
    std::string text =
        fmt::format("this code usually takes {}, and {} longer {}", seconds_text(delay_.usual_s),
                    seconds_text(ratio(delay_.stalled_s, delay_.stalls)),
                    count > 1 ? fmt::format("about {} times", count_text(count)) : "once");
    if (delay_.stalled_asleep_s > delay_.stalled_s / 2) text += ", asleep";
    return text;
  }

  /// Rounds only cut a rank's work where its exchanges happen to end.
  double spent_s(size_t worker, Windows windows) const {
    double sum_s = 0;
    for (const uint64_t place :
         workers_.by_rounds ? even_.places_of(worker) : std::vector{delay_.place}) {
      sum_s += even_.spent(worker, place, windows).time_s;
    }
    return sum_s;
  }

  void describe_imbalance(Finding& finding) const {
    const Windows windows = delay_.stretch.value_or(Windows{});
    const size_t lead = delay_.workers.front();
    const double own_s = spent_s(lead, windows);
    double others_s = 0, others_ever_s = 0, others = 0;
    for (size_t worker = 0; worker < workers_.all.size(); ++worker) {
      if (!workers_.all[worker].has_share || std::ranges::count(delay_.workers, worker) > 0)
        continue;
      others_s += spent_s(worker, windows);
      others_ever_s += spent_s(worker, {});
      ++others;
    }
    const std::string who = fmt::format("{} {}", noun_, workers_.all[lead].id);
    finding.kind = workers_.kind == Workers::Kind::threads ? "thread-imbalance" : "imbalance";
    finding.is_of_device =
        std::ranges::any_of(workers_.all[lead].itinerary().codes, [&](const CodeTime& code) {
          return code.place == delay_.place && code.awaits == Awaits::device;
        });
    if (finding.is_of_device) {
      finding.evidence =
          fmt::format("{} waits {} for its GPU here, and the others {} on average", who,
                      seconds_text(own_s), seconds_text(ratio(others_s, others)));
    } else if (others > 0 && others_ever_s / others < kLeastShareOfWork * own_s) {
      finding.evidence =
          fmt::format("a serial section: {} spends {} in this code, which the others hardly run",
                      who, seconds_text(own_s));
    } else {
      finding.evidence = workers_.by_rounds
                             ? fmt::format("{} works for {}", who, seconds_text(own_s))
                             : fmt::format("{} spends {} in this code", who, seconds_text(own_s));
      if (others > 0)
        finding.evidence +=
            fmt::format(", and the others {} on average", seconds_text(others_s / others));
    }
    if (!delay_.moments.empty() && !delay_.stretch && !workers_.by_rounds) {
      finding.evidence += "; " + stalls_text();
    }
    if (delay_.lost_s > (delay_.shared_s + delay_.removed_s) / 2) {
      finding.advice = fmt::format(
          "Find what makes {} take longer here{}, and take it out. Sharing it evenly would gain "
          "{}.",
          who, delay_.stretch ? " in that time" : "", seconds_text(delay_.shared_s));
    } else {
      finding.advice = fmt::format(
          "Share this code's work evenly among the {}s. Without the extra work, it would gain {}.",
          noun_, seconds_text(delay_.removed_s));
    }
  }

  const Delay& delay_;
  const Workers& workers_;
  const EvenWork& even_;
  std::string_view noun_;
};

void name_workers(const Workers& workers, const std::vector<size_t>& indices, Finding& finding) {
  const Rank& rank = *workers.all.front().track->rank;
  finding.step = rank.step;
  if (workers.kind == Workers::Kind::threads) {
    finding.ranks = {rank.rank};
    finding.threads = ids_of(workers, indices);
  } else {
    finding.ranks = ids_of(workers, indices);
  }
}

}  // namespace

Finding finding_of(const Delay& delay, const Workers& workers, const EvenWork& even,
                   const Places& places) {
  Finding finding{
      .lost_s = delay.lost_s, .where = places.where(delay.place), .at_most_s = delay.at_most_s};
  name_workers(workers, delay.workers, finding);
  if (delay.stretch) {
    finding.start_s = std::max(workers.from_s, even.windows().start_s(delay.stretch->from));
    finding.end_s = std::min(workers.until_s, even.windows().start_s(delay.stretch->to));
  }
  finding.is_in_turn = delay.workers.size() > 1 &&
                       (delay.kind == Delay::Kind::stalls || delay.kind == Delay::Kind::scatter);
  for (Moment moment : delay.moments) {
    moment.rank = workers.all[moment.rank].track->rank->rank;
    finding.moments.push_back(moment);
  }
  std::ranges::sort(finding.moments);
  DelayWriter(delay, workers, even).describe(finding);
  finding.is_of_rounds = workers.by_rounds;
  if (delay.kind == Delay::Kind::stalls) finding.shared_s = delay.shared_s;
  if (delay.places > 1 && !workers.by_rounds) {
    finding.evidence += fmt::format("; the same holds in {} more {}", delay.places - 1,
                                    delay.places > 2 ? "places" : "place");
  }
  if (const std::string call = places.where(delay.waited_in).call; !call.empty()) {
    finding.evidence += fmt::format(
        "; {} wait in {}", delay.kind == Delay::Kind::dependency ? "they" : "the others", call);
  }
  return finding;
}

Finding noise_finding(const Workers& workers, const Waiting& waiting) {
  const std::vector<double>& noise_s = waiting.noise_s;
  const double most_s = std::ranges::max(noise_s);
  std::vector<size_t> held_up;
  Activity seen;
  for (size_t worker = 0; worker < noise_s.size(); ++worker) {
    if (noise_s[worker] < kNamedShare * most_s) continue;
    held_up.push_back(worker);
    seen.add(workers.all[worker].track->lane.total());
  }
  Finding finding{.kind = "noise", .lost_s = std::reduce(noise_s.begin(), noise_s.end())};
  name_workers(workers, held_up, finding);
  finding.is_in_turn = held_up.size() > 1;
  if (waiting.noise_preempted_s > finding.lost_s / 2) {
    finding.evidence = fmt::format("taken off a core {} times, and each step waits for the slowest",
                                   count_text(seen.preemptions));
    finding.advice = "Leave a core of each host to other processes, and bind the job to the rest.";
  } else {
    finding.evidence =
        seen.steal_s > finding.lost_s / 2
            ? fmt::format("the hypervisor took {}, and each step waits for the slowest",
                          seconds_text(seen.steal_s))
            : "the speed probe shows a slower core, and each step waits for the slowest";
    finding.advice = "Run on cores of one speed, which no other job or virtual machine shares.";
  }
  return finding;
}

std::optional<Finding> find_late_start(const Workers& workers, double least_s) {
  std::vector<float> arrivals_s;
  for (const Worker& worker : workers.all) {
    if (const std::optional<double> arrival_s = worker.itinerary().arrival_s) {
      arrivals_s.push_back(*arrival_s - worker.track->rank->start_s);
    }
  }
  if (arrivals_s.size() != workers.all.size()) return std::nullopt;
  // A rank that the launcher started late did nothing wrong, but it bounds the gain.
  const double usual_s = lower_median(arrivals_s);
  double last_s = 0, last_if_usual_s = 0;
  for (size_t worker = 0; worker < arrivals_s.size(); ++worker) {
    const double start_s = workers.all[worker].track->rank->start_s;
    last_s = std::max(last_s, start_s + arrivals_s[worker]);
    last_if_usual_s =
        std::max(last_if_usual_s, start_s + std::min<double>(usual_s, arrivals_s[worker]));
  }
  const double lost_s = last_s - last_if_usual_s;
  if (lost_s < std::max(least_s, kLaunchSkewS)) return std::nullopt;
  std::vector<size_t> late;
  for (size_t worker = 0; worker < arrivals_s.size(); ++worker) {
    if (arrivals_s[worker] > usual_s + lost_s / 2) late.push_back(worker);
  }
  Finding finding{
      .kind = "start-up",
      .lost_s = lost_s,
      .where = {.before = "MPI_Init"},
      .evidence = fmt::format("it took {} to reach MPI_Init, where the others waited after {}",
                              seconds_text(std::ranges::max(arrivals_s)), seconds_text(usual_s)),
      .advice = "Find what these ranks do before MPI_Init that the others do not.",
      .start_s = last_if_usual_s,
      .end_s = last_s};
  name_workers(workers, late, finding);
  return finding;
}

}  // namespace lagline::analysis

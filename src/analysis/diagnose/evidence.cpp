#include "analysis/diagnose/evidence.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"

namespace lagline::analysis {
namespace {

struct Explanation {
  std::string evidence;
  std::string advice;
};

Marked mark_for(Cause cause) {
  if (cause == Cause::preempted || cause == Cause::blocked) return Marked::off_core;
  if (cause == Cause::io) return Marked::io;
  return cause == Cause::network ? Marked::waiting : Marked::slow;
}

Explanation explanation_of_preemption(const Spell& lead, const Activity& seen) {
  const double excess_s = lead.excess_s.of(Cause::preempted);
  const std::string share = percent_text(std::min(1.0, ratio(excess_s, lead.length_s())));
  const std::string& host = lead.track->rank->host;
  if (seen.steal_s >= excess_s / 2) {
    return {fmt::format("the hypervisor took its core {} of the time (steal time {})", share,
                        seconds_text(seen.steal_s)),
            "Ask for dedicated cores, or move the virtual machine."};
  }
  Explanation explanation{
      fmt::format("off its core {} of the time, {} times", share, count_text(seen.preemptions)),
      fmt::format("Keep other processes off the job's cores on {}.", host)};
  if (seen.steal_s >= excess_s / 10) {
    explanation.evidence += fmt::format(", with {} of steal time", seconds_text(seen.steal_s));
  }
  if (seen.throttled_s >= excess_s / 4) {
    explanation.evidence +=
        fmt::format("; its cgroup was throttled for {}", seconds_text(seen.throttled_s));
    explanation.advice = "Raise the cgroup's CPU quota, or run fewer ranks and threads within it.";
  }
  return explanation;
}

Explanation explanation_of_faults(const Spell& lead, const Activity& seen) {
  std::string evidence =
      fmt::format("{} page faults", count_text(seen.minor_faults + seen.major_faults));
  if (seen.major_faults >= 1) {
    evidence += fmt::format(", of which {} went to disk", count_text(seen.major_faults));
  }
  if (lead.track->fault_s > 0) {
    evidence += fmt::format("; a fit gives {} for each", seconds_text(lead.track->fault_s));
  }
  const bool paging = seen.blocked_s > lead.total_s() / 2 && seen.major_faults >= 1;
  return {evidence, paging
                        ? "Give the job more memory, or read mapped files before they are needed."
                        : "Reuse buffers instead of mapping fresh memory, or use huge pages."};
}

Explanation explanation_of_network(const Step& step, const Spell& lead) {
  double usual_s = 0, taken_s = 0;
  const SlowTransfers* longest = nullptr;
  for (const SlowTransfers& slow : step.slow_transfers) {
    if (slow.track != lead.track || slow.end_s < lead.start_s || slow.start_s > lead.end_s)
      continue;
    usual_s += slow.usual_s;
    taken_s += slow.taken_s;
    if (longest == nullptr || slow.taken_s > longest->taken_s) longest = &slow;
  }
  const std::string how =
      usual_s > 0 ? fmt::format("{:.1f} times as long", taken_s / usual_s) : "longer";
  Explanation explanation{
      fmt::format("transfers of the same size took {}, although both sides were ready", how),
      "Look for other traffic or errors on the links between these hosts."};
  if (longest != nullptr && longest->context != 0) {
    explanation.evidence += "; in a collective, any member's link may be the slow one";
  } else if (longest != nullptr && longest->suspects.size() > 1) {
    explanation.evidence += fmt::format("; the slow sender is one of {}, which one call awaited",
                                        ranks_text(longest->suspects));
  }
  return explanation;
}

Explanation explanation_of(const Step& step, const Spell& lead) {
  const Activity seen = lead.track->lane.sum(lead.from_bin, lead.to_bin);
  // The outer bins are only partly the spell's.
  const double inside = std::min(1.0, ratio(lead.length_s(), seen.span_s, 1));
  const double outside_s = (1 - inside) * (seen.span_s - seen.wait_s + seen.stalled_wait_s);
  const double work_s = std::max(seen.work_s - outside_s, inside * seen.work_s / 2);
  const std::string longer =
      fmt::format("the same work took {} longer", percent_text(ratio(lead.total_s(), work_s)));
  const std::string& host = lead.track->rank->host;
  switch (lead.cause) {
    case Cause::preempted:
      return explanation_of_preemption(lead, seen);
    case Cause::blocked:
      return {fmt::format("asleep or stopped for {} more than this code usually is",
                          seconds_text(lead.excess_s.of(Cause::blocked))),
              "Look for a lock, a sleep, a stop signal or unrecorded I/O in this code."};
    case Cause::page_faults:
      return explanation_of_faults(lead, seen);
    case Cause::slow_core: {
      const double probe = ratio(ratio(seen.probe_ns, seen.probes), lead.track->quiet_probe_ns, 1);
      return {
          fmt::format("{}, and the speed probe {}", longer, percent_text(probe - 1)),
          fmt::format("Check {} for a busy sibling hyperthread, or a power or heat limit.", host)};
    }
    case Cause::memory:
      return {longer + ", waiting for memory",
              fmt::format("Look for another user of the cache or memory bus on {}.", host)};
    case Cause::io:
      return {fmt::format("I/O that usually takes {} took {}", seconds_text(seen.usual_io_s),
                          seconds_text(seen.usual_io_s + lead.excess_s.of(Cause::io))),
              "Look for other users of the file system, or write to a local disk."};
    case Cause::network:
      return explanation_of_network(step, lead);
    case Cause::gpu_shared:
      return {longer, "Give the job its GPU alone."};
    case Cause::gpu_throttled:
      return {longer, "Check the GPU's cooling and power limit."};
    case Cause::more_work:
      return {fmt::format("this code took {} longer; {}",
                          percent_text(ratio(lead.total_s(), work_s)), lead.sign),
              "This is the program's own work: the machine is not at fault."};
    case Cause::unexplained:
      break;
  }
  return {longer + ", and no witness saw why",
          "Check whether this code had more to do, or a neighbour took memory bandwidth."};
}

/// By the first of them.
std::string waited_text(const Step& step, const Spell& lead, const std::vector<Victim>& victims) {
  const Lane& lane = victims.front().track->lane;
  const Where place = place_of(step, lane, Marked::waiting, lead.from_bin, lead.to_bin);
  return place.call.empty() ? " waited" : " waited in " + place.call;
}

}  // namespace

Where place_of(const Step& step, const Lane& lane, Marked kind, size_t from_bin, size_t to_bin) {
  std::vector<double> weights(lane.places.size());
  for (size_t bin = from_bin; bin < to_bin && !weights.empty(); ++bin) {
    const Mark mark = lane.at(bin).marks[static_cast<size_t>(kind)];
    weights[mark.place] += mark.weight;
  }
  const auto heaviest = std::max_element(weights.begin(), weights.end());
  if (heaviest == weights.end() || *heaviest == 0) return {};
  return step.places.where(lane.places[heaviest - weights.begin()]);
}

std::vector<std::string> remarks_on(const Lane& lane, Cause cause, double start_s, double end_s) {
  constexpr size_t kMostRemarks = 3;
  std::map<std::string, double> covered_s;
  for (const Remark& remark : lane.remarks) {
    const double shared_s = std::min(end_s, remark.end_s) - std::max(start_s, remark.start_s);
    if (remark.cause == cause && shared_s >= 0) covered_s[remark.text] += shared_s;
  }
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [text, time_s] : covered_s) by_time.emplace(time_s, text);
  std::vector<std::string> texts;
  for (const auto& [time_s, text] : by_time) {
    if (texts.size() < kMostRemarks && time_s >= by_time.begin()->first / 3) texts.push_back(text);
  }
  return texts;
}

void describe(const Step& step, const Episode& episode, const std::vector<Victim>& victims,
              Incident& incident) {
  const Spell& lead = episode.lead();
  const Lane& lane = lead.track->lane;
  incident.where = place_of(step, lane, mark_for(lead.cause), lead.from_bin, lead.to_bin);
  Explanation explanation = explanation_of(step, lead);
  incident.evidence = {std::move(explanation.evidence)};
  incident.advice = std::move(explanation.advice);
  for (std::string& remark : remarks_on(lane, lead.cause, lead.start_s, lead.end_s)) {
    incident.evidence.push_back(std::move(remark));
  }
  if (victims.empty()) return;
  incident.evidence.push_back(ranks_text(incident.victims) + waited_text(step, lead, victims));
}

void describe_threads(const Step& step, const Episode& episode,
                      const std::optional<TeamEffect>& team, const std::vector<Victim>& waiters,
                      Incident& incident) {
  if (team && team->took_over) {
    incident.evidence.emplace_back("other threads took over part of its work");
  } else if (team && team->assumed) {
    incident.evidence.push_back(fmt::format(
        "nothing shows whether other threads waited: if they took over its work, it cost only {}",
        seconds_text(std::min(team->shared_s, incident.lost_s))));
  }
  if (waiters.empty()) return;
  std::vector<int> threads;
  threads.reserve(waiters.size());
  for (const Victim& waiter : waiters) threads.push_back(waiter.track->thread);
  std::sort(threads.begin(), threads.end());
  incident.evidence.push_back(threads_text(threads) + waited_text(step, episode.lead(), waiters));
}

}  // namespace lagline::analysis

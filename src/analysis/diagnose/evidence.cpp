#include "analysis/diagnose/evidence.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

std::string transfers_text(const Step& step, const Spell& lead) {
  double usual_s = 0, taken_s = 0;
  const SlowTransfers* longest = nullptr;
  for (const SlowTransfers& slow : step.slow_transfers) {
    if (slow.track != lead.track || slow.end_s < lead.start_s || slow.start_s > lead.end_s)
      continue;
    usual_s += slow.usual_s;
    taken_s += slow.taken_s;
    if (longest == nullptr || slow.taken_s > longest->taken_s) longest = &slow;
  }
  const std::string how = usual_s > 0 ? fmt::format("{:.{}f} times as long", taken_s / usual_s,
                                                    taken_s < 10 * usual_s ? 1 : 0)
                                      : "longer";
  std::string text =
      fmt::format("transfers of the same size took {}, although both sides were ready", how);
  if (longest != nullptr && longest->context != 0) {
    text += "; in a collective, any member's link may be the slow one";
  } else if (longest != nullptr && longest->suspects.size() > 1) {
    text += fmt::format("; the slow sender is one of {}, which one call awaited",
                        ranks_text(longest->suspects));
  }
  return text;
}

Seen seen_in(const Step& step, const Spell& lead) {
  const Activity seen = lead.track->lane.sum(lead.from_bin, lead.to_bin);
  // The outer bins are only partly the spell's.
  const double inside = std::min(1.0, ratio(lead.length_s(), seen.span_s, 1));
  const double outside_s = (1 - inside) * (seen.span_s - seen.wait_s + seen.stalled_wait_s);
  return {.track = *lead.track,
          .activity = seen,
          .length_s = lead.length_s(),
          .excess_s = lead.excess_s.of(lead.cause),
          .total_s = lead.total_s(),
          .work_s = std::max(seen.work_s - outside_s, inside * seen.work_s / 2),
          .sign = lead.cause == Cause::network ? transfers_text(step, lead) : lead.sign};
}

bool is_crowded_by_job(const Step& step, const Spell& lead) {
  double own_s = 0;
  for (const Remark& remark : lead.track->lane.remarks) {
    const double shared_s =
        std::min(lead.end_s, remark.end_s) - std::max(lead.start_s, remark.start_s);
    if ((remark.pid == 0 && remark.neighbours == 0) || remark.cause != lead.cause || shared_s <= 0)
      continue;
    own_s += step.is_of_own(*lead.track, remark) ? shared_s : -shared_s;
  }
  return own_s > 0;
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
  incident.where = place_of(step, lane, rule_of(lead.cause).marked, lead.from_bin, lead.to_bin);
  Explanation explanation = rule_of(lead.cause).explain(seen_in(step, lead));
  incident.evidence = {std::move(explanation.evidence)};
  incident.advice = std::move(explanation.advice);
  for (std::string& remark : remarks_on(lane, lead.cause, lead.start_s, lead.end_s)) {
    incident.evidence.push_back(std::move(remark));
  }
  if (is_crowded_by_job(step, lead)) {
    incident.advice = lead.cause == Cause::gpu_shared
                          ? "The job's own processes share this GPU. Give each a GPU of its own."
                          : "The job's own processes took this core. Bind each to a core of its "
                            "own, or start fewer.";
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

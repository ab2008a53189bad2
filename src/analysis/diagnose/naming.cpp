#include "analysis/diagnose/naming.h"

#include <fmt/format.h>

#include "analysis/reduce/extension.h"

namespace lagline::analysis {
namespace {

PlaceQuery query_of(const Incident& incident) {
  const Cause cause = incident.cause;
  const bool slows_all_code = cause == Cause::preempted || cause == Cause::slow_core;
  const bool is_on_core = slows_all_code || cause == Cause::memory || cause == Cause::more_work;
  return {incident.step,
          incident.ranks,
          incident.lanes,
          std::max(incident.start_s, 1e-9),
          incident.end_s,
          incident.where,
          cause == Cause::blocked ? PlaceQuery::Shown::asleep
          : is_on_core            ? PlaceQuery::Shown::on_core
                                  : PlaceQuery::Shown::anyhow,
          slows_all_code,
          {},
          cause};
}

PlaceQuery query_of(const Finding& finding) {
  PlaceQuery query{.step = finding.step,
                   .ranks = finding.ranks,
                   .where = finding.where,
                   .moments = finding.moments};
  for (const int thread : finding.threads) query.lanes.push_back(fmt::format("thread {}", thread));
  if (finding.is_of_rounds) {
    query.shown = PlaceQuery::Shown::holding;
    query.lanes = {"thread 0"};
  }
  if (finding.start_s && finding.end_s) {
    query.start_s = std::max(*finding.start_s, 1e-9);
    query.end_s = *finding.end_s;
  }
  return query;
}

}  // namespace

Incident named(Incident incident, const Result& profile) {
  // Those are not the doing of the host's code.
  if (incident.where.call.empty() &&
      (incident.cause == Cause::network || incident.cause == Cause::gpu_shared ||
       incident.cause == Cause::gpu_throttled)) {
    return incident;
  }
  RefinedPlace place = ask_domains(profile, query_of(incident));
  incident.where = std::move(place.where);
  std::vector<std::string>& evidence = incident.evidence;
  if (!place.detail.empty()) {
    evidence.insert(evidence.begin() + (evidence.empty() ? 0 : 1), std::move(place.detail));
  }
  if (!place.evidence.empty()) evidence.push_back(std::move(place.evidence));
  return incident;
}

Finding named(Finding finding, const Result& profile) {
  const Where& where = finding.where;
  const bool is_of_code = !where.call.empty() || !where.after.empty() || !where.before.empty() ||
                          finding.kind.ends_with("imbalance");
  RefinedPlace place{where};
  if (is_of_code && !(finding.is_of_rounds && finding.is_of_device))
    place = ask_domains(profile, query_of(finding));
  finding.where = std::move(place.where);
  // More of a training step's usual code is more data, which cannot be left out.
  if (finding.is_of_rounds && finding.kind == "stragglers" && !place.is_new_code) {
    finding.lost_s = finding.shared_s.value_or(finding.lost_s);
    finding.advice =
        "Give all ranks equal work in each step. Where sequences differ in length, batch them by "
        "length, or pack them.";
  }
  return finding;
}

}  // namespace lagline::analysis

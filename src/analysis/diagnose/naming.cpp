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
  if (is_of_code) finding.where = ask_domains(profile, query_of(finding)).where;
  return finding;
}

}  // namespace lagline::analysis

#include "analysis/diagnose/account.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <map>

namespace lagline::analysis {
namespace {

/// The time before and between the launches' work, and after it.
std::pair<double, double> margins_s(std::vector<std::pair<double, double>> spans_s, double wall_s) {
  if (spans_s.empty()) return {};
  std::ranges::sort(spans_s);
  double before_s = 0, until_s = 0;
  for (const auto& [from_s, to_s] : spans_s) {
    before_s += std::max(0.0, from_s - until_s);
    until_s = std::max(until_s, to_s);
  }
  return {before_s, std::max(0.0, wall_s - until_s)};
}

}  // namespace

void Undisputed::add(const Undisputed& other) {
  work_spans_s.insert(work_spans_s.end(), other.work_spans_s.begin(), other.work_spans_s.end());
  transfer_s += other.transfer_s;
  minor_s += other.minor_s;
  unexplained_s += other.unexplained_s;
  paths.insert(other.paths.begin(), other.paths.end());
}

Account account_of(const Result& result, const Undisputed& rest) {
  std::map<std::string, double> losses_s;
  for (const Incident& incident : result.incidents)
    losses_s[std::string(name_of(incident.cause))] += incident.lost_s;
  for (const Finding& finding : result.findings) losses_s[finding.kind] += finding.lost_s;
  auto [start_up_s, finish_s] = margins_s(rest.work_spans_s, result.wall_s);
  // These two lie within other parts.
  // The samples' start-up has the unloading at the end too.
  start_up_s = std::max({start_up_s, losses_s["start-up"],
                         result.start_up ? result.start_up->at_most_s - finish_s : 0});
  losses_s.erase("start-up");
  const double transfer_s = rest.transfer_s - losses_s[std::string(name_of(Cause::network))];

  double left_s = result.wall_s;
  const auto draw = [&](double wanted_s) {
    const double drawn_s = std::clamp(wanted_s, 0.0, left_s);
    left_s -= drawn_s;
    return drawn_s;
  };
  Account account;
  for (const auto& [name, lost_s] : losses_s) {
    if (lost_s > 0) account.losses.push_back({name, draw(lost_s)});
  }
  std::ranges::stable_sort(account.losses, std::greater(), &AccountPart::time_s);
  account.start_up_s = draw(start_up_s);
  account.finish_s = draw(finish_s);
  account.minor_s = draw(rest.minor_s);
  account.transfer_s = draw(transfer_s);
  account.unexplained_s = draw(rest.unexplained_s);
  account.work_s = left_s;
  assert(!(std::abs(account.total_s() - result.wall_s) > 1e-6 * (1 + result.wall_s)));
  return account;
}

}  // namespace lagline::analysis

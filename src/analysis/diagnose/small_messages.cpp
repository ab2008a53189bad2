#include "analysis/diagnose/small_messages.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

/// Up to here, a message takes hardly longer than an empty one.
constexpr double kSmallMessageBytes = 256;
constexpr double kManyMessages = 10'000;
constexpr double kLeastShareOfRun = 0.1;

/// One rank's calls at one site.
struct OwnSite {
  const Site* site;
  const SiteTotal* total;

  double time_s() const { return total->calls.time_s; }
  double messages() const { return total->calls.count - total->empty_polls; }
  bool communicates() const {
    return site->domain == Domain::mpi && site->role <= Role::collective;
  }
  bool is_small_and_many() const {
    // A posted receive has its bytes where it completes.
    const bool is_message = total->bytes > 0 || site->name == "MPI_Irecv";
    return communicates() && is_message && messages() >= kManyMessages &&
           total->bytes <= kSmallMessageBytes * messages();
  }
};

struct Bursts {
  double posting_s = 0;
  double waiting_s = 0;
  /// Of the sites that send small messages, the one with most time.
  std::optional<OwnSite> main;

  void keep_larger(const std::optional<OwnSite>& other) {
    if (other && (!main || other->time_s() > main->time_s())) main = other;
  }
};

/// The work between two bursts lies between the same calls as the moments within one.
double usual_s(const Fragments& gaps) {
  return std::min(ratio(gaps.time_s, gaps.count), ratio(gaps.sampled_s, gaps.sampled, INFINITY));
}

/// The time at sites that nearly always follow a small message at once. With work in between, the
/// program needs each message when it sends it.
Bursts bursts_of(const Process& process, const std::map<uint64_t, const Site*>& sites) {
  std::map<uint64_t, OwnSite> own;
  for (const SiteTotal& total : process.sites)
    own.emplace(total.site, OwnSite{sites.at(total.site), &total});
  std::map<uint64_t, double> following;
  for (const EdgeTotal& edge : process.edges) {
    const auto from = own.find(edge.from_site);
    if (from == own.end() || !from->second.is_small_and_many()) continue;
    if (usual_s(edge.gaps) < ratio(from->second.time_s(), from->second.total->calls.count))
      following[edge.site] += edge.gaps.count;
  }
  Bursts bursts;
  for (const auto& [key, each] : own) {
    if (!each.communicates() || following[key] <= kNearlyAll * each.total->calls.count) continue;
    (each.site->role == Role::local ? bursts.posting_s : bursts.waiting_s) += each.time_s();
    if (each.is_small_and_many() && each.total->bytes > 0) bursts.keep_larger(each);
  }
  return bursts;
}

/// By rank: for how much of the launch it held the others up. All ranks alike if that is not known.
std::map<int, double> shares_of_path(const Step& step, const Paths& paths) {
  std::map<int, double> shares;
  if (const auto path = paths.find(step.processes.front()->rank.step); path != paths.end()) {
    for (const Moment& moment : path->second) shares[moment.rank] += moment.end_s - moment.start_s;
  }
  double all = 0;
  for (const auto& [rank, share] : shares) all += share;
  for (const Process* process : step.processes) {
    double& share = shares[process->rank.rank];
    share = all > 0 ? share / all : 1.0 / step.processes.size();
  }
  return shares;
}

}  // namespace

std::optional<Finding> find_small_messages(const Step& step, const Result& result,
                                           Undisputed& rest) {
  if (step.processes.size() < 2) return std::nullopt;
  std::map<uint64_t, const Site*> sites;
  for (const Site& site : result.sites) sites[site.key] = &site;
  const std::map<int, double> shares = shares_of_path(step, rest.paths);
  const double least_s = std::max(kLeastShareOfRun * result.wall_s, 3 * step.least_cost_s);
  Bursts held;
  std::vector<int> ranks;
  for (const Process* process : step.processes) {
    const Bursts own = bursts_of(*process, sites);
    held.posting_s += own.posting_s * shares.at(process->rank.rank);
    held.waiting_s += own.waiting_s * shares.at(process->rank.rank);
    held.keep_larger(own.main);
    if (own.posting_s + own.waiting_s >= least_s / 2) ranks.push_back(process->rank.rank);
  }
  // The rest of the calls' time is waiting for late ranks, which has its own culprits.
  const double transfer_s = std::clamp(held.waiting_s, 0.0, std::max(0.0, rest.transfer_s));
  if (!held.main || held.posting_s + transfer_s < least_s) return std::nullopt;
  rest.transfer_s -= transfer_s;
  const auto& [site, total] = *held.main;
  Finding finding{
      .kind = "small-messages",
      .lost_s = held.posting_s + transfer_s,
      .where = place_of_call(*site),
      .evidence = fmt::format("a rank calls {} {} times, one right after another, with {} each",
                              site->name, count_text(held.main->messages()),
                              bytes_text(ratio(total->bytes, held.main->messages()))),
      .advice =
          "Pack them into fewer and larger messages, unless each needs the last one's result."};
  finding.where.call = site->name;
  finding.ranks = std::move(ranks);
  finding.step = step.processes.front()->rank.step;
  return finding;
}

}  // namespace lagline::analysis

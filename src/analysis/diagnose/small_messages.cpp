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

bool is_small_and_many(const Site& site) {
  // A posted receive has its bytes where it completes.
  const bool is_message = site.bytes > 0 || site.name == "MPI_Irecv";
  return site.domain == Domain::mpi && site.role <= Role::collective && is_message &&
         site.bytes <= kSmallMessageBytes * site.calls.count &&
         site.calls.count >= kManyMessages * site.spread.ranks;
}

/// The work between two bursts lies between the same calls as the moments within one.
double usual_s(const Fragments& gaps) {
  return std::min(ratio(gaps.time_s, gaps.count), ratio(gaps.sampled_s, gaps.sampled, INFINITY));
}

/// The sites that nearly always follow a small message at once. With work in between, the program
/// needs each message when it sends it.
std::vector<const Site*> sites_in_bursts(const Result& result) {
  std::vector<double> following(result.sites.size());
  for (const Edge& edge : result.edges) {
    const Site& from = result.sites[edge.from];
    if (is_small_and_many(from) && usual_s(edge.gaps) < ratio(from.calls.time_s, from.calls.count))
      following[edge.to] += edge.gaps.count;
  }
  std::vector<const Site*> sites;
  for (size_t i = 0; i < following.size(); ++i) {
    const Site& site = result.sites[i];
    if (site.domain == Domain::mpi && site.role <= Role::collective &&
        following[i] > kNearlyAll * site.calls.count) {
      sites.push_back(&site);
    }
  }
  return sites;
}

}  // namespace

std::optional<Finding> find_small_messages(const Result& result, Undisputed& rest) {
  const double ranks = ratio(result.ranks.size(), result.steps);
  const std::vector<const Site*> sites = sites_in_bursts(result);
  const Site* main = nullptr;
  double posting_s = 0, waiting_s = 0;
  for (const Site* site : sites) {
    (site->role == Role::local ? posting_s : waiting_s) += site->calls.time_s / ranks;
    if (is_small_and_many(*site) && site->bytes > 0 &&
        (main == nullptr || site->calls.time_s > main->calls.time_s))
      main = site;
  }
  // The rest of the calls' time is waiting for late ranks, which has its own culprits.
  const double transfer_s = std::clamp(waiting_s, 0.0, std::max(0.0, rest.transfer_s));
  const double gain_s = posting_s + transfer_s;
  if (main == nullptr || ranks < 2 ||
      gain_s < std::max(kLeastShareOfRun * result.wall_s, 3 * least_cost_s(result.wall_s))) {
    return std::nullopt;
  }
  rest.transfer_s -= transfer_s;
  Finding finding{
      .kind = "small-messages",
      .lost_s = gain_s,
      .where = {.call = main->name, .stack = main->path},
      .evidence = fmt::format("a rank calls {} {} times, one right after another, with {} each",
                              main->name, count_text(ratio(main->calls.count, main->spread.ranks)),
                              bytes_text(ratio(main->bytes, main->calls.count))),
      .advice =
          "Pack them into fewer and larger messages, unless each needs the last one's result."};
  if (!main->path.empty()) {
    finding.where.function = main->path.front().name();
    finding.where.file = main->path.front().file;
    finding.where.line = main->path.front().line;
  }
  for (const Rank& rank : result.ranks) {
    if (rank.step == 0) finding.ranks.push_back(rank.rank);
  }
  return finding;
}

}  // namespace lagline::analysis

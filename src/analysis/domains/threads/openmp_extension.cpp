#include "analysis/domains/threads/openmp_extension.h"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "analysis/base/parcel.h"
#include "analysis/base/statistics.h"
#include "analysis/reduce/slices.h"
#include "analysis/reduce/totals.h"
#include "format/thread_records.h"

namespace lagline::analysis {
namespace {

std::string name_of_parallel(const format::Catalog& catalog, const format::Frame& code,
                             const format::SymbolTable& symbols) {
  const format::Module& module = catalog.modules[code.module];
  const std::span<const format::Location> locations = symbols.find(module.key, code.offset);
  if (locations.empty() || locations.front().function.empty()) {
    return fmt::format("parallel {}+{:#x}", module.path.substr(module.path.rfind('/') + 1),
                       code.offset);
  }
  const size_t suffix = locations.back().function.find(format::kRegionFunction);
  const format::Location& at = suffix != std::string::npos ? locations.back() : locations.front();
  const std::string name = "parallel " + at.function.substr(0, suffix);
  return at.line > 0 ? fmt::format("{}:{}", name, at.line) : name;
}

/// One thread's part in the regions of one name.
struct TeamPart {
  double inside_s = 0;
  double fork_s = 0;
  TeamMember member;
  /// How often it had a share, and how often it started the team.
  uint64_t shares = 0;
  uint64_t led = 0;
};

struct TeamParts {
  std::map<uint32_t, TeamPart> threads;
  uint32_t end_site = 0;
  /// Executions by a team of one that were only counted.
  uint64_t untimed = 0;
};

/// Their time lies in the gaps of whatever is around them.
void add_untimed_teams(const format::Catalog& catalog, const format::Cell& cell,
                       std::map<std::string_view, TeamParts>& teams) {
  const format::Name& name = catalog.name_of_site(cell.site);
  const auto team = teams.find(name.text);
  if (name.domain != Domain::openmp || team == teams.end()) return;
  const format::Sums total = plausible(catalog.totals[cell.id]);
  const double time_s = is_recursion(catalog, name, cell.region) ? 0 : total.call * kSecondsPerNs;
  TeamPart& part = team->second.threads[cell.thread];
  part.inside_s += time_s;
  part.member.work_s += time_s;
  part.shares += total.count;
  part.led += total.count;
  team->second.untimed += total.count;
}

/// A step belongs to every region around it, but to a name only once.
void add_to_teams(const format::Catalog& catalog, const format::Cell& cell,
                  std::map<std::string_view, TeamParts>& teams) {
  const format::Sums total = plausible(catalog.totals[cell.id]);
  const format::Name& call = catalog.name_of_site(cell.site);
  const bool waits = call.domain == Domain::openmp || cell.kind == format::CellKind::paused;
  std::set<std::string_view> seen;
  for (uint32_t id = cell.region; id != 0; id = catalog.regions[id].parent) {
    const format::Name& name = catalog.names[catalog.regions[id].name];
    const auto team = teams.find(name.text);
    if (team == teams.end() || !seen.insert(name.text).second) continue;
    if (name.domain != Domain::openmp && name.role != Role::kernel) continue;
    TeamPart& part = team->second.threads[cell.thread];
    part.inside_s += (total.gap + total.call) * kSecondsPerNs;
    part.member.work_s += (total.gap + (waits ? 0 : total.call)) * kSecondsPerNs;
    part.member.preempted_s +=
        (total.gap_preempted_ns + (waits ? 0 : total.call_preempted_ns)) * kSecondsPerNs;
    if (id != cell.region) continue;
    if (cell.kind == format::CellKind::region_end) part.shares += total.count;
    if (call.text == format::kTeamEnd) part.led += total.count;
  }
}

/// A thread enters a region after it has started the team, whose workers may long be at work then.
void add_forks(const format::Catalog& catalog, std::map<std::string_view, TeamParts>& teams) {
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, format::Sums> forks;
  for (const format::Cell& cell : catalog.cells) {
    const format::Name& call = catalog.name_of_site(cell.site);
    if (call.domain != Domain::openmp || call.text != format::kTeamStart) continue;
    forks[{cell.thread, cell.site, cell.region}].add(plausible(catalog.totals[cell.id]));
  }
  for (const format::Cell& cell : catalog.cells) {
    if (cell.kind != format::CellKind::region_begin) continue;
    const auto fork = forks.find({cell.thread, cell.from, cell.region});
    const format::Name& name = catalog.name_of_site(cell.site);
    const auto team = teams.find(name.text);
    if (fork == forks.end() || team == teams.end() || is_recursion(catalog, name, cell.region)) {
      continue;
    }
    const format::Sums entry = plausible(catalog.totals[cell.id]);
    const double fork_ns = fork->second.call * ratio(entry.count, fork->second.count);
    team->second.threads[cell.thread].fork_s += (fork_ns + entry.gap + entry.call) * kSecondsPerNs;
  }
}

/// The most that one thread has beyond the mean.
double beyond_mean_s(const std::vector<TeamMember>& threads, auto time_s) {
  double most_s = 0, sum_s = 0;
  for (const TeamMember& member : threads) {
    most_s = std::max(most_s, time_s(member));
    sum_s += time_s(member);
  }
  return most_s - sum_s / threads.size();
}

ParallelRegion region_of(const TeamParts& team) {
  ParallelRegion region{.untimed = team.untimed};
  for (const auto& [thread, part] : team.threads) {
    region.count += part.led;
    if (part.led == 0) continue;
    region.time_s += part.fork_s + part.inside_s;
    region.fork_s += part.fork_s;
  }
  double most_s = 0;
  for (const auto& [thread, part] : team.threads) {
    // A worker's idle time goes on past the region's end, so its waiting is what its work leaves.
    const double there_s = part.led > 0
                               ? part.fork_s + part.inside_s
                               : region.time_s * std::min(1.0, ratio(part.shares, region.count));
    TeamMember& member = region.threads.emplace_back(part.member);
    member.thread = thread;
    member.wait_s = std::max(0.0, there_s - member.work_s);
    most_s = std::max(most_s, member.work_s);
  }
  if (region.threads.empty()) return region;
  // Under a dynamic schedule a preempted thread is on its core less; under a static one, it is
  // late.
  const double later_s = beyond_mean_s(region.threads, [](auto& of) { return of.work_s; });
  const double busier_s =
      beyond_mean_s(region.threads, [](auto& of) { return of.work_s - of.preempted_s; });
  region.balance = 1 - ratio(later_s, most_s);
  const bool one_team = std::all_of(team.threads.begin(), team.threads.end(), [&](auto& entry) {
    return entry.second.led == region.count ||
           (entry.second.led == 0 && entry.second.shares >= 0.9 * region.count);
  });
  region.imbalance_s = one_team ? std::min(later_s, busier_s) : 0;
  return region;
}

class OpenMpExtension : public Extension {
 public:
  std::vector<Lane> finish(ProcessContext& process) override {
    const format::Catalog& catalog = process.catalog();
    std::map<std::string_view, TeamParts> teams;
    for (const format::Cell& cell : catalog.cells) {
      const format::Name& call = catalog.name_of_site(cell.site);
      if (call.domain != Domain::openmp || call.text != format::kTeamEnd) continue;
      teams[catalog.names[catalog.regions[cell.region].name].text].end_site = cell.site;
    }
    if (teams.empty()) return {};
    for (const format::Cell& cell : catalog.cells) {
      if (cell.id != 0 && format::is_step(cell.kind)) add_to_teams(catalog, cell, teams);
      if (cell.kind == format::CellKind::estimated) add_untimed_teams(catalog, cell, teams);
    }
    add_forks(catalog, teams);
    for (const auto& [name, team] : teams) {
      ParallelRegion region = region_of(team);
      if (region.count == 0) continue;
      const Where end = process.where_of_site(team.end_site);
      region.name = name;
      region.where = {end.function, end.file, end.line, region.name};
      regions_.push_back(std::move(region));
    }
    return {};
  }

  void carry(Parcel& parcel) override { parcel(regions_); }

  /// Among the calls a region counts once for each execution, not once for each thread, and
  /// its fork has a row of its own. One that was only counted had a fork and a join too.
  void publish(const Rank& rank, Result& result) override {
    for (ParallelRegion& region : regions_) {
      for (auto call = result.calls.rbegin();
           call != result.calls.rend() && call->rank == rank.rank; ++call) {
        if (call->domain != Domain::openmp) continue;
        if (call->name == region.name) {
          call->count = region.count;
          call->time_s = region.time_s - region.fork_s;
        } else if (call->name == format::kTeamStart || call->name == format::kTeamEnd) {
          call->count += region.untimed;
          call->untimed += region.untimed;
        }
      }
      region.rank = rank.rank;
      result.parallel_regions.push_back(std::move(region));
    }
    regions_ = std::vector<ParallelRegion>();
  }

 private:
  std::vector<ParallelRegion> regions_;
};

}  // namespace

void name_parallel_regions(format::Catalog& catalog, const format::SymbolTable& symbols) {
  for (const format::Site& site : catalog.sites) {
    format::Name name = catalog.names[site.name];
    if (name.domain != Domain::openmp || name.text != format::kParallelRegion ||
        site.path.empty()) {
      continue;
    }
    name.text = catalog.text.emplace_back(name_of_parallel(catalog, site.path[0], symbols));
    catalog.names.set(name.id, name);
  }
}

std::unique_ptr<Extension> make_openmp_extension() { return std::make_unique<OpenMpExtension>(); }

void conclude_openmp(Result& result) {
  std::vector<ParallelRegion>& regions = result.parallel_regions;
  std::stable_sort(regions.begin(), regions.end(),
                   [](const auto& a, const auto& b) { return a.time_s > b.time_s; });
}

}  // namespace lagline::analysis

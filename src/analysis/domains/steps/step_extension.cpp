#include "analysis/domains/steps/step_extension.h"

#include <set>
#include <tuple>

#include "analysis/base/statistics.h"
#include "analysis/domains/samples/frames.h"
#include "analysis/domains/samples/sample_places.h"
#include "analysis/domains/steps/loop_finder.h"
#include "analysis/reduce/slices.h"
#include "format/beats.h"
#include "format/gpu_records.h"
#include "format/thread_records.h"

namespace lagline::analysis {
namespace {

using Of = format::Beats::Of;

/// Gloo's exchanges count among the calls, with ids after the cells'.
constexpr uint32_t kFirstExchange = 1 << 16;
constexpr size_t kMostSeries = 256;
/// The ranks of a job keep step, so a few stand for all.
constexpr int kRanksWithSteps = 4;

/// A wait that is left out whenever its condition already holds does not count the steps.
bool is_made_only_at_need(const format::Name& call) {
  return call.domain == Domain::thread && contains_any(call.text, {"sem_", "cond_", "cnd_"});
}

class StepExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    if (const auto total = record.as<format::GpuTotal>()) {
      gpu_totals_[{total->gpu_class, total->region}] = *total;
    } else if (const auto kind = record.as<format::GpuClass>();
               kind && kind->id < format::kMaxGpuClasses &&
               (kind->work == format::GpuWork::kernel ||
                kind->work == format::GpuWork::communication)) {
      kernel_names_[kind->id] = kind->name;
    }
  }

  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    if (const auto slice = record.as<format::GpuSlice>()) {
      busy_s_[std::round(10 * process.seconds(slice->end))] +=
          (slice->busy - 1.0 * slice->communication) * kSecondsPerNs;
    }
    const auto beats = record.as<format::Beats>();
    const std::optional<format::World>& world = process.catalog().world;
    if (!beats || (world && world->rank >= kRanksWithSteps)) return;
    std::map<uint32_t, BeatSeries>& all = (beats->of == Of::gpu_class ? kernels_ : calls_).series;
    const uint32_t id = beats->id + (beats->of == Of::exchange_kind ? kFirstExchange : 0);
    if (all.size() == kMostSeries && !all.contains(id)) {
      all.erase(std::ranges::min_element(
          all, {}, [](const auto& each) { return each.second.last - each.second.first; }));
    }
    std::vector<double> lengths_s;
    for (const format::Beats::Interval& each : beats->intervals) {
      lengths_s.push_back(std::clamp<int64_t>(each.length, 0, kLongestNs) * kSecondsPerNs);
    }
    all[id].add(beats->count, process.seconds(beats->last), lengths_s);
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    const format::Catalog& catalog = process.catalog();
    const bool is_interpreted = std::ranges::any_of(
        catalog.spots, [](const format::Spot& spot) { return !spot.name.empty(); });
    // Where kernels were only counted, the GPU keeps step with its host.
    bool are_all_timed = true;
    std::map<uint32_t, uint64_t> by_name;
    for (const auto& [key, total] : gpu_totals_) {
      kernels_.counts[total.gpu_class] += total.count;
      if (kernel_names_.contains(total.gpu_class))
        by_name[kernel_names_[total.gpu_class]] += total.count;
      are_all_timed = are_all_timed && total.untimed <= total.count / 10;
    }
    for (const format::Cell& cell : catalog.cells) {
      const format::Name& call = catalog.name_of_site(cell.site);
      if (is_made_only_at_need(call)) {
        calls_.series.erase(cell.id);
      } else if (cell.thread == 0 && format::is_step(cell.kind) && call.domain != Domain::io) {
        calls_.counts[cell.id] = catalog.totals[cell.id].count;
      }
    }
    join_counts_across_budget(catalog);
    for (const format::ExchangeKind& kind : catalog.exchanges)
      calls_.counts[kFirstExchange + kind.id] = kind.count;
    for (const auto& [name, count] : by_name) kernels_.tallies.push_back(count);
    for (const auto& [id, count] : calls_.counts) calls_.tallies.push_back(count);
    std::optional<Loop>& loop = process.loop() = find_loop(calls_, is_interpreted);
    const auto length_s = [](const std::optional<Loop>& of) {
      return of ? of->end_s - of->start_s : 0;
    };
    if (const auto on_gpu = are_all_timed ? find_loop(kernels_, is_interpreted) : std::nullopt;
        length_s(on_gpu) > length_s(loop) / 2) {
      loop = on_gpu;
    }
    if (loop)
      loop->is_training = is_interpreted && (busy_s_.empty() ? catalog.communicators.size() > 0
                                                             : holds_gpu_work(*loop));
    *this = {};
    return {};
  }

 private:
  /// What is at times only counted tells nothing of the steps. The call after it follows one site
  /// or another, and so is spread over several cells. The largest stands for all, if it has most.
  void join_counts_across_budget(const format::Catalog& catalog) {
    constexpr double kMost = 0.75;
    std::set<std::string_view> counted;
    for (const format::Cell& cell : catalog.cells) {
      if (cell.kind != format::CellKind::estimated || catalog.totals[cell.id].count == 0) continue;
      const format::Name& name = catalog.name_of_site(cell.site);
      counted.insert(name.text);
      if (name.domain == Domain::openmp) counted.insert({format::kTeamStart, format::kTeamEnd});
    }
    if (counted.empty()) return;
    // A gap that is full of such calls is closed now and then by a step with no site.
    const auto comes_and_goes = [&](uint32_t site) {
      return site == 0 || counted.contains(catalog.name_of_site(site).text);
    };
    using Call = std::tuple<uint32_t, uint32_t, uint32_t, int32_t>;
    std::map<Call, std::map<uint32_t, uint64_t>> by_call;
    for (const auto& [id, count] : calls_.counts) {
      const format::Cell& cell = catalog.cells[id];
      by_call[{cell.site, cell.region, cell.size, cell.peer}][id] = count;
    }
    for (const auto& [call, counts] : by_call) {
      const auto follows_counted = [&](const auto& each) {
        return comes_and_goes(catalog.cells[each.first].from);
      };
      const bool is_counted = comes_and_goes(std::get<0>(call));
      if (!is_counted && std::ranges::none_of(counts, follows_counted)) continue;
      uint64_t all = 0;
      for (const auto& [id, count] : counts) all += count;
      const uint32_t largest = heaviest(counts);
      for (const auto& [id, count] : counts) {
        if (is_counted || count < kMost * all) calls_.series.erase(id);
        calls_.counts.erase(id);
      }
      if (!is_counted) calls_.counts[largest] = all;
    }
  }

  bool holds_gpu_work(const Loop& loop) const {
    double within_s = 0, all_s = 0;
    for (const auto& [tenth, busy_s] : busy_s_) {
      all_s += busy_s;
      within_s += tenth + 1 >= 10 * loop.start_s && tenth - 1 <= 10 * loop.end_s ? busy_s : 0;
    }
    return within_s >= all_s / 3;
  }

  /// By the tenth of a second: for how long its GPUs computed.
  std::map<float, double> busy_s_;
  std::map<std::pair<uint32_t, uint32_t>, format::GpuTotal> gpu_totals_;
  /// By class.
  std::map<uint32_t, uint32_t> kernel_names_;
  Recurrences calls_;
  Recurrences kernels_;
};

}  // namespace

std::unique_ptr<Extension> make_step_extension() { return std::make_unique<StepExtension>(); }

void conclude_steps(Result& result) {
  constexpr size_t kMostRanksAsked = 64;
  if (!result.loop || result.loop->slow.empty()) return;
  Loop& loop = *result.loop;
  PlaceQuery query{.step = loop.step, .start_s = std::max(loop.start_s, 1e-9), .end_s = loop.end_s};
  std::vector<Moment> moments;
  for (const Rank& rank : result.ranks) {
    if (rank.step != loop.step || query.ranks.size() == kMostRanksAsked) continue;
    query.ranks.push_back(rank.rank);
    for (const Moment& slow : loop.slow) moments.push_back({rank.rank, slow.start_s, slow.end_s});
  }
  query.moments = moments;
  RefinedPlace place = find_growth(result, query);
  loop.slow_where = std::move(place.where);
  loop.slow_evidence = std::move(place.evidence);
}

}  // namespace lagline::analysis

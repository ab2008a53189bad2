#include "analysis/domains/overhead/overhead_extension.h"

#include <algorithm>
#include <utility>

#include "format/cost_records.h"
#include "format/sample_records.h"

namespace lagline::analysis {
namespace {

/// For a run that was too short to time one. It is what a quiet virtual machine takes.
constexpr int64_t kUsualInterruptNs = 7000;

/// What a cell's steps are expected to have cost. With warm caches that is a few readings of the
/// timer. The longer the program computed since its last call, the colder they are.
double expected_cost_s(const format::Cell& cell, format::Domain domain, const format::Sums& sums,
                       double timer_s) {
  using format::CellKind;
  constexpr double kColdShareOfGap = 0.001;
  constexpr double kColdestS = 500e-9;
  const double cold_s = std::clamp(kColdShareOfGap * sums.gap * 1e-9, 0.0, kColdestS * sums.count);
  switch (cell.kind) {
    case CellKind::call:
    case CellKind::send:
      return sums.count * 4 * timer_s + cold_s;
    case CellKind::region_begin:
    case CellKind::region_end:
    case CellKind::counted:
      return sums.count * 2 * timer_s + cold_s;
    case CellKind::empty_poll:
      return sums.count * timer_s / 2;
    case CellKind::estimated:
      return sums.count * timer_s * (domain == Domain::mpi ? 0.5 : 2);
    default:
      return 0;
  }
}

double largest_value(const std::map<uint32_t, double>& by_thread) {
  double most = 0;
  for (const auto& [thread, value] : by_thread) most = std::max(most, value);
  return most;
}

class OverheadExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    if (const auto cost = record.as<format::OwnCost>()) cost_ = cost;
  }

  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    if (record.type() != format::Samples::kType) return;
    const format::Samples samples = record.as<format::Samples>().value_or(format::Samples{});
    if (samples.period_ns <= 0) return;
    const double period_s = samples.period_ns * 1e-9;
    period_s_ = std::max(period_s_, period_s);
    interrupts_[samples.thread] += samples.hits.size();
    const format::Catalog& catalog = process.catalog();
    for (const format::Hit& hit : samples.hits) {
      const std::string_view path = catalog.modules[catalog.spots[hit.spot].frame.module].path;
      if (path.ends_with("/liblagline.so")) sampled_s_ += period_s;
    }
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    if (!cost_) return {};
    const auto seconds = [](int64_t ns) { return std::max<int64_t>(ns, 0) * 1e-9; };
    const double timer_s = seconds(cost_->timer_ps) / 1000;
    const format::Catalog& catalog = process.catalog();
    std::map<uint32_t, double> calls_s, polls_s;
    expected_s_ = seconds(cost_->asides_ns);
    for (uint32_t id = 1; id < catalog.cells.size(); ++id) {
      const double cell_s =
          expected_cost_s(catalog.cells[id], catalog.name_of_site(catalog.cells[id].site).domain,
                          catalog.totals[id], timer_s);
      calls_s[catalog.cells[id].thread] += cell_s;
      if (catalog.cells[id].kind == format::CellKind::empty_poll)
        polls_s[catalog.cells[id].thread] += cell_s;
      expected_s_ += cell_s;
    }
    const int64_t interrupt_ns = cost_->interrupt_ns > 0 ? cost_->interrupt_ns : kUsualInterruptNs;
    time_ = {.calls_s = largest_value(calls_s) + seconds(cost_->most_asides_ns),
             .sampling_s = largest_value(interrupts_) * seconds(interrupt_ns),
             .helper_s = seconds(cost_->helper_ns) -
                         std::min(seconds(cost_->aside_ns), seconds(cost_->helper_ns)),
             .start_s = seconds(cost_->start_ns),
             .polls_s = largest_value(polls_s)};
    return {};
  }

  void carry(Parcel& parcel) override { parcel(time_, expected_s_, sampled_s_, period_s_); }

  void publish(const Rank& rank, Result& result) override {
    if (!time_) return;
    Overhead& overhead = result.overhead;
    overhead.ranks.emplace_back(rank.step, *time_);
    if (period_s_ == 0) return;
    overhead.expected_s += expected_s_;
    overhead.sampled_s += sampled_s_;
    overhead.sample_period_s = std::max(overhead.sample_period_s, period_s_);
  }

 private:
  std::optional<OwnTime> time_;
  double expected_s_ = 0;
  double sampled_s_ = 0;
  double period_s_ = 0;

  std::optional<format::OwnCost> cost_;
  std::map<uint32_t, double> interrupts_;
};

/// The samples see the true cost of calls, but few fall there in a short run. So the expectation
/// counts as much as a few of them, and is outweighed as they come.
double correction_by_samples(const Overhead& overhead) {
  constexpr double kWeightInSamples = 3;
  const double weight_s = kWeightInSamples * overhead.sample_period_s;
  return weight_s > 0 ? (weight_s + overhead.sampled_s) / (weight_s + overhead.expected_s) : 1;
}

/// Those that could put the estimate off by half.
std::vector<std::string> unseen_costs(const Result& result) {
  const auto is_active = [&](std::string_view start) {
    return std::ranges::any_of(result.sources, [&](const Source& source) {
      return source.active && source.name.starts_with(start);
    });
  };
  std::vector<std::string> costs;
  if (is_active("cuda")) costs.emplace_back("CUPTI's work");
  if (is_active("counter ")) costs.emplace_back("the kernel's work for --counters");
  // One's pause holds up the others. That has cost a job five times what its dearest rank lost.
  const auto is_busy = [&](const Thread& thread) { return thread.is_busy(result.wall_s); };
  if (result.ranks_per_launch() > 1 ||
      std::ranges::count_if(result.threads, is_busy) > result.steps) {
    costs.emplace_back("what ranks or threads lose by waiting for each other's pauses");
  } else if (2 * result.overhead.time->polls_s > result.overhead.time->total_s()) {
    costs.emplace_back("what empty polls cost the code between them");
  }
  return costs;
}

}  // namespace

std::unique_ptr<Extension> make_overhead_extension() {
  return std::make_unique<OverheadExtension>();
}

void conclude_overhead(Result& result) {
  Overhead& overhead = result.overhead;
  if (overhead.ranks.empty()) return;
  const double correction = correction_by_samples(overhead);
  std::map<int, OwnTime> dearest;
  for (auto [step, time] : std::exchange(overhead.ranks, {})) {
    time.calls_s *= correction;
    time.polls_s *= correction;
    if (time.total_s() > dearest[step].total_s()) dearest[step] = time;
  }
  OwnTime& sum = overhead.time.emplace();
  for (const auto& [step, time] : dearest) {
    sum.calls_s += time.calls_s;
    sum.sampling_s += time.sampling_s;
    sum.helper_s += time.helper_s;
    sum.start_s += time.start_s;
    sum.polls_s += time.polls_s;
  }
  overhead.left_out = unseen_costs(result);
}

}  // namespace lagline::analysis

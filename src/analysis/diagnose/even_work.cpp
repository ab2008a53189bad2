#include "analysis/diagnose/even_work.h"

#include <numeric>

#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostWindows = 128;
/// One very short fragment must not outweigh many usual ones.
constexpr double kMostShortfall = 8;

void add_spent(Spent& sum, Spent spent, double share = 1) {
  sum.time_s += share * spent.time_s;
  sum.count += share * spent.count;
}

Spent sum_of(const std::vector<Spent>& windows) {
  Spent sum;
  for (const Spent spent : windows) add_spent(sum, spent);
  return sum;
}

std::vector<Spent> in_cells(const std::vector<Spent>& windows, size_t width) {
  std::vector<Spent> cells((windows.size() + width - 1) / width);
  for (size_t window = 0; window < windows.size(); ++window) {
    add_spent(cells[window / width], windows[window]);
  }
  return cells;
}

Axis windows_for(const Workers& workers) {
  double width_s = 0;
  for (const Worker& worker : workers.all) width_s = std::max(width_s, worker.itinerary().window_s);
  while (workers.span_s() / width_s > kMostWindows) width_s *= 2;
  const auto first = static_cast<size_t>(workers.from_s / width_s);
  return {width_s, first, static_cast<size_t>(workers.until_s / width_s) + 1 - first};
}

}  // namespace

Surplus fit_surplus(const std::vector<float>& series) {
  std::vector<size_t> windows;
  std::vector<double> sums = {0};
  double squares = 0;
  for (size_t window = 0; window < series.size(); ++window) {
    if (std::isnan(series[window])) continue;
    windows.push_back(window);
    sums.push_back(sums.back() + series[window]);
    squares += series[window] * series[window];
  }
  const size_t count = windows.size();
  const double mean = ratio(sums.back(), count);
  if (count < kFewestWindows) return {.outside = static_cast<float>(mean)};

  const double variation = squares - count * mean * mean;
  double best = 0;
  size_t from = 0, to = 0;
  for (size_t first = 0; first < count; ++first) {
    for (size_t end = first + kFewestWindows; end <= count; ++end) {
      const double length = end - first;
      const double above = sums[end] - sums[first] - length * mean;
      const double explained = ratio(above * above * count, length * (count - length));
      if (explained <= best || count - length < kFewestWindows) continue;
      best = explained;
      from = first;
      to = end;
    }
  }
  const bool has_stretch =
      to > from && best * (count - 2) > std::pow(kErrorsForStretch, 2) * (variation - best);
  if (!has_stretch) from = to = 0;
  std::vector<float> inside, outside;
  for (size_t i = 0; i < count; ++i)
    (i >= from && i < to ? inside : outside).push_back(series[windows[i]]);
  const double variance = (variation - (has_stretch ? best : 0)) / (count - 1);
  // The median, so that a worker's own stalls are no part of its level.
  const auto level_of = [&](const std::vector<float>& values) -> float {
    const double level = median(values);
    double own_variance = 0;
    for (const float value : values) own_variance += std::pow(value - level, 2) / values.size();
    const double error = std::sqrt(std::max(variance, own_variance) / values.size());
    return std::abs(level) > kErrorsForLevel * error ? level : 0;
  };
  if (!has_stretch) return {.outside = level_of(outside)};
  return {{windows[from], windows[to - 1] + 1}, level_of(inside), level_of(outside)};
}

EvenWork::EvenWork(const Workers& workers)
    : workers_(workers),
      windows_(windows_for(workers)),
      sharers_(workers.sharers()),
      rows_(workers.all.size()) {
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    if (workers.all[worker].has_share) add_rows(worker);
  }
  form_pools();
  calibrate();
}

void EvenWork::add_rows(size_t worker) {
  const Worker& of = workers_.all[worker];
  const Itinerary& itinerary = of.itinerary();
  std::vector<double> taken(windows_.count);
  for (size_t window = 0; window < taken.size() && !of.taken.empty(); ++window) {
    of.track->lane.spread(
        windows_.start_s(window), windows_.start_s(window + 1),
        [&](size_t bin, double share) { taken[window] += share * of.taken[bin].share; });
  }
  double work_s = 0, taken_s = 0;
  for (const CodeTime& code : itinerary.codes) {
    if (workers_.is_waiting(code.awaits)) continue;
    std::vector<Spent>& row = rows_[worker][workers_.code_at(code.place)].windows;
    row.resize(windows_.count);
    taken_s += code.preempted_s;
    for (size_t own = 0; own < code.windows.size(); ++own) {
      const size_t window =
          windows_.cell_at((itinerary.first_window + own + 0.5) * itinerary.window_s);
      Spent spent = code.windows[own];
      taken_s += taken[window] * spent.time_s;
      spent.time_s *= 1 - taken[window];
      work_s += spent.time_s;
      add_spent(row[window], spent);
    }
  }
  mean_work_s_ += work_s / sharers_;
  mean_taken_s_ += taken_s / sharers_;
  most_busy_s_ = std::max(most_busy_s_, work_s + taken_s);
}

void EvenWork::form_pools() {
  std::map<uint64_t, size_t> runners;
  for (const auto& rows : rows_) {
    for (const auto& [place, row] : rows) ++runners[place];
  }
  std::map<uint64_t, size_t> pool_of;
  for (const auto& [place, count] : runners) {
    if (place != 0 && count >= kCommonCodeShare * sharers_)
      pool_of.emplace(place, pool_of.size() + 1);
  }
  pools_.resize(pool_of.size() + 1);
  std::vector members(pools_.size(), RowsByWorker(rows_.size()));
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    for (auto& [place, row] : rows_[worker]) {
      row.pool = pool_of.contains(place) ? pool_of[place] : 0;
      members[row.pool][worker].push_back(&row);
    }
  }
  // Where a worker lacks a common place, the same work may lie between other calls.
  std::vector stand_ins_s(rows_.size(), std::vector<float>(windows_.count));
  for (size_t pool = 1; pool < pools_.size(); ++pool) {
    const std::vector<float> mean_s = share_out(pool, members[pool], {});
    for (size_t worker = 0; worker < rows_.size(); ++worker) {
      if (!members[pool][worker].empty()) continue;
      std::ranges::transform(stand_ins_s[worker], mean_s, stand_ins_s[worker].begin(), std::plus());
    }
  }
  share_out(0, members[0], stand_ins_s);
}

size_t EvenWork::width_for(const RowsByWorker& rows_by_worker) const {
  double time_s = 0, windows_per_fragment = 0;
  for (const auto& rows : rows_by_worker) {
    for (const Row* row : rows) {
      const Spent sum = sum_of(row->windows);
      time_s += sum.time_s;
      windows_per_fragment += sum.time_s * ratio(windows_.count, sum.count);
    }
  }
  return std::clamp<double>(std::ceil(kFragmentsPerWindow * ratio(windows_per_fragment, time_s)), 1,
                            windows_.count);
}

std::vector<float> EvenWork::share_out(size_t pool, const RowsByWorker& rows_by_worker,
                                       const std::vector<std::vector<float>>& stand_ins_s) {
  const size_t width = pools_[pool].width = width_for(rows_by_worker);
  const size_t cells = (windows_.count + width - 1) / width;
  const double takers =
      pool == 0 ? sharers_ : rows_.size() - std::ranges::count(rows_by_worker, std::vector<Row*>());
  // By worker and cell: its time, and the part of that which stays its own.
  std::vector own_s(rows_.size(), std::vector<float>(cells));
  std::vector kept_s = own_s;
  std::vector<float> mean_s(cells), mean_by_window_s(windows_.count);
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    for (size_t window = 0; window < windows_.count; ++window) {
      for (const Row* row : rows_by_worker[worker]) {
        own_s[worker][window / width] += row->windows[window].time_s;
        mean_by_window_s[window] += row->windows[window].time_s / takers;
      }
      if (!stand_ins_s.empty()) kept_s[worker][window / width] += stand_ins_s[worker][window];
    }
    // With much less time than the places that it lacks, it does not do their work at all.
    const auto total_s = [](const std::vector<float>& all) {
      return std::reduce(all.begin(), all.end());
    };
    const bool stands_in = total_s(own_s[worker]) > total_s(kept_s[worker]) / 2;
    for (size_t cell = 0; cell < cells; ++cell) {
      if (!stands_in) kept_s[worker][cell] = std::min(kept_s[worker][cell], own_s[worker][cell]);
      mean_s[cell] += (own_s[worker][cell] - kept_s[worker][cell]) / takers;
    }
  }
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    if (rows_by_worker[worker].empty()) continue;
    std::vector<float> above(cells);
    for (size_t cell = 0; cell < cells; ++cell) {
      above[cell] = ratio(own_s[worker][cell], kept_s[worker][cell] + mean_s[cell], NAN) - 1;
    }
    const Surplus fitted = fit_surplus(above);
    // A surplus is a share of the worker's own time, which others' stalls do not raise as they do
    // the mean. Its own stalls must not raise it much either.
    std::vector<float> surplus(cells);
    for (size_t cell = 0; cell < cells; ++cell) {
      const double level = fitted.at(cell);
      surplus[cell] =
          level * (level > 0 ? std::min(1 / kNearlyAll, (1 + above[cell]) / (1 + level)) : 1);
    }
    for (Row* row : rows_by_worker[worker]) {
      row->surplus = surplus;
      double even_sum_s = 0;
      for (const Spent spent : in_cells(row->windows, width)) {
        row->even_s.push_back(
            ratio(ratio(spent.time_s, spent.count), 1 + above[row->even_s.size()]));
        even_sum_s += spent.count * row->even_s.back();
      }
      row->over_even = ratio(sum_of(row->windows).time_s, even_sum_s, 1);
    }
  }
  return mean_by_window_s;
}

/// Over all of the workers' own snapshots, even work must gain nothing.
void EvenWork::calibrate() {
  std::vector<double> seen_s(pools_.size()), even_s(pools_.size());
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    const Worker& of = workers_.all[worker];
    const Itinerary& itinerary = of.itinerary();
    for (const Snapshot& step : itinerary.snapshots) {
      const StepKind& kind = itinerary.kinds[step.kind];
      const double stands_for = step.stands_for();
      const auto add = [&](const Code& code, double time_s, double duration_s) {
        const Row* row = workers_.is_waiting(code.awaits) ? nullptr : find_row(worker, code.place);
        if (row == nullptr || time_s < workers_.from_s || time_s > workers_.until_s) return;
        const size_t cell = windows_.cell_at(time_s) / pools_[row->pool].width;
        duration_s *= 1 - of.taken_at(time_s).share;
        const double own_s = row->even_s[cell] * row->over_even;
        seen_s[row->pool] += stands_for * duration_s;
        even_s[row->pool] += stands_for * std::min(own_s, kMostShortfall * duration_s);
      };
      add(kind.gap, step.called_s() - step.gap_s / 2, step.gap_s - step.gap_preempted_s);
      add(kind.call, step.end_s - step.call_s / 2, step.call_s - step.call_preempted_s);
    }
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    pools_[pool].unseen_share = 1 - ratio(even_s[pool], seen_s[pool], 1);
  }
}

const EvenWork::Row* EvenWork::find_row(size_t worker, uint64_t place) const {
  const auto found = rows_[worker].find(workers_.code_at(place));
  return found != rows_[worker].end() ? &found->second : nullptr;
}

EvenWork::Expected EvenWork::expect(size_t worker, uint64_t place, double time_s,
                                    double duration_s) const {
  const Row* row = find_row(worker, place);
  if (row == nullptr) return {duration_s};
  const Pool& pool = pools_[row->pool];
  const size_t cell = windows_.cell_at(time_s) / pool.width;
  if (row->even_s[cell] <= 0) return {duration_s};
  const double even_s = std::min(double{row->even_s[cell]}, kMostShortfall * duration_s);
  return {even_s, even_s * row->surplus[cell]};
}

Spent EvenWork::spent(size_t worker, uint64_t place, Windows windows) const {
  const Row* row = find_row(worker, place);
  const size_t end = row != nullptr ? std::min(windows.to, windows_.count) : 0;
  Spent sum;
  for (size_t window = windows.from; window < end; ++window) add_spent(sum, row->windows[window]);
  return sum;
}

double EvenWork::unseen_s(uint64_t place) const {
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    if (const Row* row = find_row(worker, place))
      return pools_[row->pool].unseen_share * mean_spent(place).time_s;
  }
  return 0;
}

double EvenWork::beyond_even_s(size_t worker, uint64_t place) const {
  const Row* row = find_row(worker, place);
  return row != nullptr ? sum_of(row->windows).time_s * (1 - ratio(1, row->over_even, 1)) : 0;
}

Spent EvenWork::mean_spent(uint64_t place, Windows windows) const {
  Spent mean;
  for (size_t worker = 0; worker < rows_.size(); ++worker) {
    add_spent(mean, spent(worker, place, windows), 1.0 / sharers_);
  }
  return mean;
}

std::vector<uint64_t> EvenWork::places_of(size_t worker) const {
  std::vector<uint64_t> places;
  for (const auto& [place, row] : rows_[worker]) places.push_back(place);
  return places;
}

}  // namespace lagline::analysis

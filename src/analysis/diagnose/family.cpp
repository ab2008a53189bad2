#include "analysis/diagnose/family.h"

#include <set>

#include "analysis/base/statistics.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

bool is_at_work(const KeptSample& sample) {
  return is_working(sample.state) || sample.state == SampleState::file;
}

bool is_wasted(const KeptSample& sample) { return sample.waste != 0 && !sample.is_rest; }

bool is_idle_sleep(const KeptSample& sample) {
  return sample.state == SampleState::timer && is_wasted(sample);
}

/// Wide enough for a few samples of a sleeping thread, and a few dozen of a running one.
Axis sample_windows(std::span<const SampledProcess> processes) {
  constexpr double kLeastWidthS = 0.5, kSamplesInWindow = 25, kMostSampleWindows = 256;
  double end_s = 0, running_s = 0, running = 0;
  for (const SampledProcess& process : processes) {
    for (const KeptSample& sample : process.samples) {
      end_s = std::max<double>(end_s, sample.time_s);
      running_s += sample.state == SampleState::running ? sample.weight_s : 0;
      running += sample.state == SampleState::running ? 1 : 0;
    }
  }
  const double width_s = std::max(
      {kLeastWidthS, kSamplesInWindow * ratio(running_s, running), end_s / kMostSampleWindows});
  return {width_s, 0, static_cast<size_t>(end_s / width_s) + 1};
}

void scale_to(std::vector<Held>& held, double total_s) {
  const double scale = ratio(total_s, weight_of(held));
  for (Held& each : held) each.sample.weight_s *= scale;
}

}  // namespace

double Family::Member::work_s(uint8_t kind, double from_s, double to_s) const {
  double sum_s = 0;
  for (const auto& [process, sample] : samples) {
    const bool works = is_working(sample.state) && !sample.in_call && !sample.is_stackless() &&
                       sample.waste != kind && sample.time_s >= from_s && sample.time_s <= to_s;
    // What others took of the cores meanwhile, no fix would leave free.
    sum_s += works ? sample.weight_s * process->source.thread(sample.thread).wall_per_cpu : 0;
  }
  return sum_s;
}

Family::Family(std::vector<SampledProcess> processes, double cores)
    : processes_(std::move(processes)), cores_(cores), windows_(sample_windows(processes_)) {
  std::set<std::pair<std::string_view, int>> pids;
  for (const SampledProcess& each : processes_) pids.emplace(each.source.host, each.source.pid);
  for (const SampledProcess& each : processes_) {
    add_members(each, !pids.contains({each.source.host, each.source.parent_pid}));
  }
  for (const SampledProcess& each : processes_) {
    const RankSamples& process = each.source;
    const bool is_child = pids.contains({process.host, process.parent_pid});
    unseen_share_ += is_child ? -process.cpu_s : process.children_cpu_s;
  }
  unseen_share_ /= windows_.start_s(windows_.count);
  unwatched_s_.resize(windows_.count);
  for (const SampledProcess& each : processes_) add_unwatched(each.source);
  for (Member& member : members_) {
    fill_cells(member);
    add_queueing(member);
  }
  for (size_t window = 0; window < windows_.count; ++window) {
    weigh_sleep(window);
    weigh_activity(window);
  }
}

/// What comes after the last look at the process is taken to be as it was then.
void Family::add_unwatched(const RankSamples& process) {
  constexpr double kLastLookS = 0.3;
  for (const UnwatchedSpan& span : process.unwatched) {
    const bool is_last =
        &span == &process.unwatched.back() && process.end_s - span.to_s < kLastLookS;
    const double to_s = is_last ? process.end_s : span.to_s;
    const double busy_s = ratio(span.busy_s, span.to_s - span.from_s) * (to_s - span.from_s);
    windows_.spread(span.from_s, to_s,
                    [&](size_t window, double share) { unwatched_s_[window] += share * busy_s; });
  }
}

void Family::add_members(const SampledProcess& process, bool leads) {
  std::map<uint16_t, Member> threads;
  for (const KeptSample& sample : process.samples) {
    threads[sample.thread].samples.push_back({&process, sample});
  }
  for (auto& [thread, member] : threads) {
    member.leads = leads && thread == 0;
    members_.push_back(std::move(member));
  }
}

void Family::fill_cells(Member& member) const {
  member.cells.resize(windows_.count);
  std::map<uint32_t, double> sleeps_s;
  for (const auto& [process, sample] : member.samples) {
    Cell& cell = member.cells[windows_.cell_at(sample.time_s)];
    if (is_idle_sleep(sample)) {
      cell.timer_s += sample.holding_s();
      sleeps_s[sample.node] += sample.weight_s;
    } else {
      (is_at_work(sample) || is_wasted(sample) ? cell.active_s : cell.waiting_s) +=
          sample.holding_s();
      cell.wasted_s += is_wasted(sample) ? sample.holding_s() : 0;
    }
    if (is_at_work(sample)) cell.busy_s += sample.weight_s;
  }
  member.sleeps_at = sleeps_s.empty() ? 0 : heaviest(sleeps_s);
}

/// A thread that waits for a core is not sampled, and is no less busy. Where it never sleeps, that
/// fills all the time that its samples leave.
void Family::add_queueing(Member& member) const {
  const auto& [process, first] = member.samples.front();
  const double wall_per_cpu = process->source.thread(first.thread).wall_per_cpu;
  // Those of an idle thread's sleep are not kept.
  std::vector<bool> may_sleep(windows_.count, !process->source.threads.contains(first.thread));
  for (const Held& each : member.samples) {
    if (!is_at_work(each.sample)) may_sleep[windows_.cell_at(each.sample.time_s)] = true;
  }
  for (size_t window = 0; window < windows_.count; ++window) {
    Cell& cell = member.cells[window];
    const double present_s = std::min(member.last_s(), windows_.start_s(window + 1)) -
                             std::max(member.first_s(), windows_.start_s(window));
    const double queued_s = may_sleep[window] || cell.busy_s == 0
                                ? cell.busy_s * (wall_per_cpu - 1)
                                : std::max(0.0, present_s - cell.busy_s);
    cell.queued_s = queued_s * std::min(1.0, ratio(cell.active_s, cell.busy_s));
    cell.busy_s += queued_s;
  }
}

/// Sleep is a way of waiting as far as another works meanwhile, unless that one sleeps alike.
void Family::weigh_sleep(size_t window) {
  for (Member& member : members_) {
    Cell& cell = member.cells[window];
    if (cell.timer_s <= 0) continue;
    double awaited_s = std::max(0.0, unseen_share_) * windows_.width_s;
    // Those that follow each other within the window add up, and those that overlap do not.
    double in_turn_s = awaited_s;
    for (const Member& other : members_) {
      if (other.sleeps_at == member.sleeps_at) continue;
      const double busy_s = other.cells[window].busy_s;
      const bool is_brief = other.last_s() - other.first_s() < windows_.width_s;
      in_turn_s += is_brief ? busy_s : 0;
      awaited_s = std::max({awaited_s, busy_s, in_turn_s});
    }
    // One sample may stand for a sleep that reaches beyond the window.
    const double room_s = std::min(member.last_s() - windows_.start_s(window), windows_.width_s);
    awaited_s += unwatched_s_[window];
    const double idle_s =
        std::max(0.0, cell.timer_s - awaited_s * std::max(1.0, ratio(cell.timer_s, room_s)));
    cell.sleep_holds = idle_s / cell.timer_s;
    cell.active_s += idle_s;
    cell.waiting_s += cell.timer_s - idle_s;
  }
}

void Family::weigh_activity(size_t window) {
  struct Party {
    double most_s = 0;
    double sum_s = 0;
    double present_s = 0;
    double in_turn_s = 0;
    double wasted_s = 0;
  };
  Party leaders, others;
  for (const Member& member : members_) {
    const Cell& cell = member.cells[window];
    Party& side = member.leads ? leaders : others;
    side.in_turn_s += member.last_s() - member.first_s() < windows_.width_s ? cell.active_s : 0;
    side.most_s =
        std::max<double>({side.most_s, cell.active_s, std::min(side.in_turn_s, windows_.width_s)});
    side.sum_s += cell.active_s;
    side.wasted_s += cell.wasted_s;
    side.present_s = std::max<double>(side.present_s, cell.active_s + cell.waiting_s);
  }
  others_span_s_.push_back(others.most_s);
  const double awaited_s = leaders.present_s > 0 ? leaders.present_s - leaders.most_s : INFINITY;
  const double of_others_s = std::clamp(awaited_s, 0.0, others.most_s);
  for (Member& member : members_) {
    member.cells[window].holds =
        member.leads ? ratio(leaders.most_s, leaders.sum_s) : ratio(of_others_s, others.sum_s);
  }
  unexplained_shares_.push_back(
      1 - ratio(of_others_s * ratio(others.wasted_s, others.sum_s), awaited_s));
}

double Family::holding_s(const Member& member, const KeptSample& sample) const {
  const size_t window = windows_.cell_at(sample.time_s);
  if (sample.is_rest)
    return sample.holding_s() * (is_at_work(sample) ? 1 : unexplained_shares_[window]);
  const Cell& cell = member.cells[window];
  return sample.holding_s() * cell.holds * (is_idle_sleep(sample) ? cell.sleep_holds : 1);
}

/// What the leader waits for cannot end before the busiest of the others has done its other work.
Family::Gain Family::gain_by_work(uint8_t kind) const {
  Gain gain;
  std::vector<Held> of_others;
  std::set<size_t> windows;
  std::vector<double> wasted_s(members_.size());
  for (size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    for (Held each : member.samples) {
      if (each.sample.waste != kind) continue;
      const size_t window = windows_.cell_at(each.sample.time_s);
      wasted_s[i] += each.sample.holding_s() *
                     (is_idle_sleep(each.sample) ? member.cells[window].sleep_holds : 1);
      each.sample.weight_s = holding_s(member, each.sample);
      (member.leads ? gain.held : of_others).push_back(each);
      if (!member.leads) windows.insert(window);
    }
  }
  double span_s = 0, most_useful_s = 0, end_s = 0;
  std::vector<double> spans_s = others_span_s_;
  for (size_t i = 0; i < members_.size(); ++i) {
    if (members_[i].leads) continue;
    end_s = std::max(end_s, members_[i].last_s() + members_[i].samples.back().sample.weight_s);
    double active_s = 0, queued_s = 0, early_s = 0;
    for (const size_t window : windows) {
      const Cell& cell = members_[i].cells[window];
      active_s += cell.active_s;
      queued_s += cell.queued_s;
      // It may have worked before it was found.
      const double unwatched_s =
          windows_.start_s(window) <= members_[i].first_s() ? unwatched_s_[window] : 0;
      early_s += unwatched_s;
      spans_s[window] = std::max(
          spans_s[window], std::min(cell.active_s + cell.queued_s + unwatched_s, windows_.width_s));
    }
    most_useful_s = std::max(most_useful_s,
                             early_s + (active_s - wasted_s[i]) * (1 + ratio(queued_s, active_s)));
  }
  // Their times are estimates, and the last window is not whole.
  for (const size_t window : windows)
    span_s += std::clamp(end_s - windows_.start_s(window), 0.0, spans_s[window]);
  scale_to(of_others, std::clamp(span_s - most_useful_s, 0.0, weight_of(of_others)));
  gain.held.insert(gain.held.end(), of_others.begin(), of_others.end());
  gain.unbounded_s = weight_of(gain.held);
  return gain;
}

double Family::leaders_waiting_s(double from_s, double to_s) const {
  double waiting_s = 0;
  for (size_t window = windows_.cell_at(from_s); window <= windows_.cell_at(to_s); ++window) {
    float most_s = 0;
    for (const Member& member : members_) {
      if (member.leads) most_s = std::max(most_s, member.cells[window].waiting_s);
    }
    waiting_s += most_s;
  }
  return waiting_s;
}

/// A lock that is unfair lets one thread finish first. The other then works alone, and all its
/// waiting was lost, though the leader waited for both meanwhile.
Family::Gain Family::gain_by_cores(uint8_t kind, double least_s) const {
  Gain gain;
  double own_s = 0, from_s = INFINITY, to_s = 0;
  std::vector<std::pair<double, double>> wasted_and_awaited_s;
  for (const Member& member : members_) {
    const double awaited_s =
        member.leads ? 0 : leaders_waiting_s(member.first_s(), member.last_s());
    std::vector<Held> wasted;
    std::ranges::copy_if(member.samples, std::back_inserter(wasted),
                         [&](const Held& each) { return each.sample.waste == kind; });
    if (wasted.empty()) continue;
    for (Held& each : wasted) each.sample.weight_s = each.sample.holding_s();
    const double wasted_s = weight_of(wasted);
    from_s = std::min<double>(from_s, member.leads ? wasted[0].sample.time_s : member.first_s());
    to_s = std::max<double>(to_s, member.leads ? wasted.back().sample.time_s : member.last_s());
    if (member.leads) {
      own_s = std::max(own_s, wasted_s);
    } else {
      wasted_and_awaited_s.emplace_back(wasted_s, awaited_s);
      scale_to(wasted, std::min(wasted_s, awaited_s));
    }
    gain.held.insert(gain.held.end(), wasted.begin(), wasted.end());
  }
  gain.unbounded_s = std::max(least_s, own_s);
  for (const auto& [wasted_s, awaited_s] : wasted_and_awaited_s) {
    gain.unbounded_s = std::max(gain.unbounded_s, std::min(wasted_s, own_s + awaited_s));
  }
  double work_s = 0;
  for (const Member& member : members_) work_s += member.work_s(kind, from_s, to_s);
  const double most_s = std::min(to_s - from_s - work_s / cores_, beyond_last_to_end_s(kind));
  scale_to(gain.held, std::clamp(most_s, 0.0, gain.unbounded_s));
  return gain;
}

/// One that the leader waits for at its end can only end sooner by what it wasted itself, unless
/// others can take over its work: they wait in the same place, or never get to do any.
double Family::beyond_last_to_end_s(uint8_t kind) const {
  const auto wasted_s = [&](const Member& member) {
    std::map<uint32_t, double> by_node;
    for (const auto& [process, sample] : member.samples) {
      if (sample.waste == kind) by_node[sample.node] += sample.weight_s;
    }
    return by_node;
  };
  const auto total_s = [](const std::map<uint32_t, double>& by_node) {
    double sum_s = 0;
    for (const auto& [node, time_s] : by_node) sum_s += time_s;
    return sum_s;
  };
  const Member& waiter = *std::ranges::max_element(
      members_, {}, [&](const Member& each) { return total_s(wasted_s(each)); });
  const std::map<uint32_t, double> waiters_s = wasted_s(waiter);
  double end_s = 0, least_s = INFINITY;
  for (const Member& member : members_) end_s = std::max(end_s, member.last_s());
  for (const Member& member : members_) {
    const std::map<uint32_t, double> own_s = wasted_s(member);
    const bool shares_work =
        std::ranges::any_of(own_s, [&](auto each) { return waiters_s.contains(each.first); }) ||
        waiter.work_s(kind, 0, INFINITY) < kLeastShareOfWork * member.work_s(kind, 0, INFINITY);
    const bool is_awaited = leaders_waiting_s(member.last_s(), member.last_s()) > 0;
    // One that mostly waits for the leader's orders, as PyTorch's backward thread, ends with it.
    const bool is_led = waiter.leads && member.work_s(kind, 0, INFINITY) + total_s(own_s) <
                                            (member.last_s() - waiter.first_s()) / 2;
    // Samples of sleep are few, and may all have missed its waiting.
    const auto& [process, first] = member.samples.front();
    const double most_s = total_s(own_s) + process->source.thread(first.thread).unmet_sleep_s;
    if (!member.leads && is_awaited && !shares_work && !is_led)
      least_s = std::min(least_s, most_s + end_s - member.last_s());
  }
  return least_s;
}

Family::Gain Family::gain_without(uint8_t kind, bool needs_cores) const {
  if (members_.empty()) return {};
  Gain gain = gain_by_work(kind);
  if (needs_cores) gain = gain_by_cores(kind, gain.unbounded_s);
  std::erase_if(gain.held, [](const Held& each) { return !(each.sample.weight_s > 0); });
  return gain;
}

}  // namespace lagline::analysis

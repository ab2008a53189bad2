#include "observer/step_finder.h"

#include <algorithm>

namespace lagline::observer {
namespace {

using format::Mark;
using Kind = Happening::Kind;

constexpr int64_t kLongestRunOfPollsNs = 1'000'000;

}  // namespace

Progress::Progress(const format::Live& live, uint32_t thread, Time now) : time(now) {
  const format::LiveThread& state = live.threads[thread];
  // A mark comes before its step's end is published, so no step before `gap_since` lacks its mark.
  open_site = state.site_open_at(now, live.process.ticks_for_ns(kLongestRunOfPollsNs));
  const Time last_end = state.last_end.acquire();
  const Time uncut_since = state.uncut_since.get();
  gap_since = uncut_since != 0 ? uncut_since : last_end;
  call_since = std::max(state.open_since.get(), last_end);
  last_site = state.last_site.get();
  mark_head = state.mark_head.acquire();
}

void StepFinder::leave_unplaced(const Happening& happening) {
  if (happening.kind == Kind::sample) {
    // A thread's first step has no gap.
    const bool is_before_all = happening.time < live_.threads[thread_].first_begin.get();
    samples_->push_back(
        {happening.value, is_before_all ? std::optional(Standing{}) : std::nullopt});
  } else {
    unplaced_ns_[static_cast<int>(happening.kind)] += static_cast<int64_t>(happening.value);
  }
}

void StepFinder::give(const Happening& happening, const Mark& mark, bool in_call,
                      const ProcessClock& clock) {
  format::LiveCell& cell = live_.cells[mark.cell];
  const format::Cell key = cell.key.unpack(mark.cell);
  if (happening.kind == Kind::sample) {
    return samples_->push_back({happening.value, Standing{in_call ? key.site : key.from, in_call}});
  }
  if (key.kind == format::CellKind::paused) return;
  const bool is_preempted = happening.kind == Kind::preempted;
  const Time part = static_cast<Time>(in_call ? mark.call : mark.gap);
  const int64_t off_ns = std::min<int64_t>(happening.value, clock.ns_for_ticks(part));
  if (!in_call && is_preempted && (mark.flags & Mark::kStalled) != 0) {
    cell.stalled.add(clock.ticks_for_ns(off_ns));
    if ((mark.flags & Mark::kWithinGap) == 0) marked_.back().begin -= clock.ticks_for_ns(off_ns);
    in_call = true;
  }
  format::Shared<int64_t>& sum =
      in_call ? (is_preempted ? cell.call_preempted_ns : cell.call_blocked_ns)
              : (is_preempted ? cell.gap_preempted_ns : cell.gap_blocked_ns);
  sum.add(off_ns);
  if ((mark.flags & Mark::kWithinGap) == 0)
    marked_.back().add_off_core(in_call, is_preempted, off_ns);
  const double chance = (mark.gap + mark.call) / live_.process.mark_period;
  if ((mark.flags & Mark::kOnPeriod) != 0 && chance < 1 && off_ns > 0) {
    examples_.push_back({&sum, happening.kind, off_ns * (1 / chance - 1)});
  }
}

void StepFinder::place_in_mark(const Mark& mark, const ProcessClock& clock) {
  const Time begin = mark.end - static_cast<Time>(mark.call);
  if ((mark.flags & Mark::kWithinGap) != 0) {
    // What came before it belongs to the gap around it, whose own mark is still to come.
    const auto first = std::ranges::lower_bound(pending_.begin() + next_, pending_.end(), begin, {},
                                                &Happening::time);
    auto last = first;
    for (; last != pending_.end() && last->time <= mark.end; ++last) give(*last, mark, true, clock);
    pending_.erase(first, last);
    return;
  }
  const Time since = begin - static_cast<Time>(mark.gap);
  marked_.push_back({mark.cell, since, begin, mark.end});
  for (; next_ < pending_.size() && pending_[next_].time <= mark.end; ++next_) {
    const Happening& happening = pending_[next_];
    happening.time < since ? leave_unplaced(happening)
                           : give(happening, mark, happening.time > begin, clock);
  }
}

/// In proportion to what the marked ones among the short steps had.
void StepFinder::share_out_unplaced() {
  double weights[2] = {};
  for (const Example& example : examples_)
    weights[static_cast<int>(example.kind)] += example.weight;
  for (const Example& example : examples_) {
    const int kind = static_cast<int>(example.kind);
    // One example must not take what many steps unlike it had.
    constexpr double kMostExcess = 2;
    const double scale = std::min(unplaced_ns_[kind] / weights[kind], kMostExcess);
    example.sum->add(static_cast<int64_t>(example.weight * scale));
  }
  examples_.clear();
  std::ranges::fill(unplaced_ns_, 0);
}

void StepFinder::place_in_open_step(const Progress& progress, const ProcessClock& clock,
                                    bool is_last) {
  // A step that has only just begun may have been read in the middle of its changes.
  const bool has_lasted =
      progress.time - progress.gap_since > clock.ticks_for_ns(kLongestRunOfPollsNs);
  std::vector<Happening> kept;
  // A step can last for hours, so its times off the core are summed, by part and kind.
  std::optional<size_t> sums[2][2];
  for (const Happening& happening : std::span(pending_).subspan(next_)) {
    const bool in_call = progress.open_site != 0 && happening.time >= progress.call_since;
    // The call may have begun while its site was being published.
    const bool is_settled =
        has_lasted && happening.time < progress.time - clock.ticks_for_ns(kLongestRunOfPollsNs);
    if (happening.time < progress.gap_since) {
      leave_unplaced(happening);
    } else if (!is_settled && !is_last) {
      kept.push_back(happening);
    } else if (happening.kind == Kind::sample) {
      samples_->push_back(
          {happening.value, Standing{in_call ? progress.open_site : progress.last_site, in_call}});
    } else if (std::optional<size_t>& sum =
                   sums[in_call ? 1 : 0][static_cast<int>(happening.kind)]) {
      kept[*sum].value += happening.value;
    } else {
      sum = kept.size();
      kept.push_back(happening);
    }
  }
  pending_ = std::move(kept);
  next_ = 0;
}

void StepFinder::place(const Progress& progress, const ProcessClock& clock, bool is_last,
                       std::vector<FoundSample>& samples) {
  samples_ = &samples;
  marked_.clear();
  // Times come from readings of two clocks, and so may be out of order by a hair.
  if (!std::ranges::is_sorted(pending_, {}, &Happening::time)) {
    std::ranges::stable_sort(pending_, {}, &Happening::time);
  }
  format::LiveThread& state = live_.threads[thread_];
  const uint32_t cells = live_.cells_in_use();
  const uint64_t tail = state.mark_tail.get();
  if (state.has_marks.get() && progress.mark_head - tail <= Mark::kPerRing) {
    for (uint64_t at = tail; at < progress.mark_head; ++at) {
      const Mark mark = live_.marks_of(thread_)[at % Mark::kPerRing];
      if (mark.cell != 0 && mark.cell < cells) place_in_mark(mark, clock);
    }
  }
  state.mark_tail.publish(progress.mark_head);
  place_in_open_step(progress, clock, is_last);
  share_out_unplaced();
}

}  // namespace lagline::observer

#include "observer/thread_sampler.h"

#include <algorithm>
#include <cstdlib>

#include "format/hash.h"

namespace lagline::observer {

using format::Doing;

namespace {

/// A sleep ends this much late, so the last of the way to an instant is spent awake.
constexpr int64_t kWakingNs = 200'000;

int64_t wall_ns() { return format::clock_ns(CLOCK_REALTIME); }

}  // namespace

ThreadSampler::ThreadSampler(Sampler& sampler, const ProcessClock& clock, int32_t pid, int32_t tid,
                             uint32_t number)
    : sampler_(sampler),
      clock_(clock),
      pid_(pid),
      tid_(tid),
      number_(number),
      sleep_file_(task_file(pid, tid, "syscall")),
      sleep_looked_ns_(perf_clock_ns()),
      added_until_(clock.ticks()) {
  const int64_t period_ns = sampler.pace().period_ns(number);
  if (period_ns != 0) error_ = ring_.open(tid, period_ns);
  ring_.set_wakes(sampler.has_interpreter());
}

void ThreadSampler::keep(std::optional<TakenSample> sample, int64_t perf_ns, int64_t weight_ns,
                         std::vector<Happening>& out) {
  if (!sample) {
    ++dropped_;
    return;
  }
  sample->weight_ns = weight_ns;
  sample->time = clock_.ticks_at(perf_ns);
  out.push_back({sample->time, Happening::Kind::sample, ++taken_});
  unplaced_[taken_] = std::move(*sample);
}

std::optional<TakenSample> ThreadSampler::unwind(const RawSample& raw) {
  const Doing doing = raw.in_kernel || raw.is_fault ? Doing::kernel : Doing::running;
  return sampler_.take(tid_, raw.perf_ns, doing, raw.registers, raw.stack);
}

void ThreadSampler::take_tick(const RawSample& raw, SwitchRing& switches,
                              std::vector<Happening>& out) {
  std::optional<TakenSample> sample = unwind(raw);
  if (raw.is_fault) return keep(std::move(sample), raw.perf_ns, 0, out);
  beat_.note_sample(raw.perf_ns + wall_offset_ns_, ring_.period_ns());
  constexpr double kWeightOfSample = 1.0 / 64;
  deep_share_ += kWeightOfSample * ((sample && sample->went_past_copy ? 1 : 0) - deep_share_);
  if (sampler_.has_interpreter()) {
    switches.read(clock_, out, raw.perf_ns);
    const int64_t own_ns = switches.own_ns(raw.perf_ns);
    switches.read(clock_, out);
    if (!missed_.note_tick(own_ns, ring_.period_ns())) return;
    // Its time on a core is not given to the line at which it has since gone to sleep.
    if (sample && sample->taken_ns != raw.perf_ns && switches.asleep_since_ns() != 0)
      sample.reset();
  }
  const int64_t taken_ns = sample ? sample->taken_ns : 0;
  keep(std::move(sample), taken_ns, ring_.period_ns(), out);
}

void ThreadSampler::hurry_first_sample(int64_t used_ns) {
  constexpr int64_t kTicksInSecond = 20;
  constexpr int64_t kShortestPeriodNs = 200'000;
  const int64_t period_ns = std::max(used_ns / kTicksInSecond, kShortestPeriodNs);
  if (period_ns >= ring_.period_ns()) return;
  ring_.set_period(period_ns);
  is_hurried_ = ring_.period_ns() == period_ns;
}

void ThreadSampler::take_hurried() {
  ring_.read([&](const RawSample& raw) {
    if (std::optional<TakenSample> sample = unwind(raw)) {
      sample->time = clock_.ticks_at(raw.perf_ns);
      note_telling(*sample);
    }
  });
  is_hurried_ = awaits_first_sample();
  if (!is_hurried_) ring_.set_period(sampler_.pace().period_ns(number_));
}

void ThreadSampler::note_telling(const TakenSample& sample) {
  constexpr int64_t kLongestSpinNs = 3'000'000'000;
  const bool hides_work = sample.is_in_runtime && telling_sample_ &&
                          !telling_sample_->is_in_runtime &&
                          sample.taken_ns - telling_sample_->taken_ns < kLongestSpinNs;
  if (sample.doing > Doing::kernel || hides_work) return;
  telling_sample_ = sample;
  if (!sample.is_in_runtime) last_outside_runtime_ = sample.time;
}

void ThreadSampler::expect_faults() {
  // An interpreter's ticks in the kernel are made up for.
  if (!ring_.sees_kernel() && !sampler_.has_interpreter()) ring_.add_faults(tid_);
}

/// What lies beyond a sample's copy must be read before it changes. A wake-up at each sample costs
/// more than the sample, so a larger copy is tried first.
void ThreadSampler::fit_ring_to_depth() {
  constexpr double kOftenDeep = 0.04;
  constexpr double kSeldomDeep = 0.005;
  if (!ring_.wakes() && deep_share_ > kOftenDeep && ring_.deepen(tid_)) deep_share_ = 0;
  ring_.set_wakes(sampler_.has_interpreter() ||
                  deep_share_ > (ring_.wakes() ? kSeldomDeep : kOftenDeep));
}

void ThreadSampler::seek_beat() {
  if (!ring_.is_open()) return;
  const int64_t now_ns = wall_ns();
  beat_.plan(now_ns, ring_.period_ns(), format::mix(now_ns, tid_) >> 32);
}

int64_t ThreadSampler::beat_due_ns() const {
  if (beat_.restart_ns() == SampleBeat::kNever) return INT64_MAX;
  // The wall clock may have been set back.
  return format::monotonic_ns() +
         std::min(beat_.restart_ns() - wall_ns() - kWakingNs, format::kSliceNs);
}

void ThreadSampler::meet_beat() {
  constexpr int64_t kLateNs = 2'000;
  const int64_t instant_ns = beat_.restart_ns();
  int64_t left_ns = instant_ns - wall_ns();
  if (left_ns > kWakingNs) return;
  while (left_ns > 0 && left_ns <= kWakingNs) left_ns = instant_ns - wall_ns();
  const bool is_met = std::abs(left_ns) < kLateNs;
  if (is_met) ring_.restart();
  beat_.settle(is_met);
}

void ThreadSampler::take_missed_ticks(SwitchRing& switches, std::vector<Happening>& out) {
  switches.read(clock_, out);
  const int64_t now_ns = perf_clock_ns();
  const int64_t missed_ns = missed_.take(switches.own_ns(now_ns), ring_.period_ns());
  if (switches.asleep_since_ns() != 0) return;
  due_ns_ = format::monotonic_ns() + missed_.patience_ns();
  if (missed_ns == 0) return;
  // What an observer that was stopped has missed is not given to one sample.
  keep(sampler_.take_interpreted(tid_, Doing::kernel), now_ns,
       std::min(missed_ns, 2 * format::kSliceNs), out);
}

/// A thread that waits for a core cannot be told from one that has it.
void ThreadSampler::take_without_perf(std::vector<Happening>& out) {
  const int64_t period_ns = ring_.period_ns();
  const int64_t now_ns = format::monotonic_ns();
  // All threads are due at the same moments.
  const int64_t next_ns = now_ns - now_ns % period_ns + period_ns;
  char buffer[256];
  if (std::exchange(own_tick_ns_, next_ns) <= now_ns &&
      sleep_file_.read(buffer).starts_with("running")) {
    keep(sampler_.take_interpreted(tid_, Doing::running), perf_clock_ns(), period_ns, out);
  }
  due_ns_ = next_ns;
}

void ThreadSampler::take(SwitchRing& switches, std::vector<Happening>& out) {
  due_ns_ = INT64_MAX;
  const bool has_interpreter = sampler_.has_interpreter() && ring_.period_ns() != 0;
  if (!ring_.is_open() && !has_interpreter) return;
  if (is_hurried_) {
    take_hurried();
    if (sampler_.may_read()) follow_sleep(switches, out);
    return;
  }
  meet_beat();
  wall_offset_ns_ = wall_ns() - perf_clock_ns();
  dropped_ += ring_.read([&](const RawSample& raw) { take_tick(raw, switches, out); });
  if (!sampler_.may_read()) return;
  ring_.set_period(sampler_.pace().period_ns(number_));
  fit_ring_to_depth();
  if (!ring_.is_open()) {
    take_without_perf(out);
  } else if (has_interpreter && !ring_.sees_kernel() && switches.is_open()) {
    take_missed_ticks(switches, out);
  }
  follow_sleep(switches, out);
}

/// A loop that a timer paces may keep step with the looks, and be awake at each. Sleep that no
/// sample has met for a while is looked for at other moments.
void ThreadSampler::follow_sleep(SwitchRing& switches, std::vector<Happening>& out) {
  // What an observer that was stopped has missed is not given to one sample.
  constexpr int64_t kMostPeriods = 5;
  const int64_t period_ns = sampler_.pace().sleep_period_ns();
  const int64_t now_ns = format::monotonic_ns();
  const auto unmet_ns = [&] { return switches.totals(perf_clock_ns()).blocked_ns - slept_ns_; };
  if (sampler_.is_sleep_due()) {
    const int64_t perf_ns = perf_clock_ns();
    const int64_t since_ns = perf_ns - std::exchange(sleep_looked_ns_, perf_ns);
    take_sleep(switches, std::min(since_ns, kMostPeriods * period_ns), out);
    const bool is_overdue = switches.is_open() && period_ns > 0 && unmet_ns() >= 2 * period_ns;
    extra_try_ns_ = is_overdue ? now_ns + format::mix(now_ns, tid_) % period_ns : INT64_MAX;
  } else if (now_ns >= extra_try_ns_) {
    extra_try_ns_ = INT64_MAX;
    take_sleep(switches, std::min(unmet_ns(), kMostPeriods * period_ns), out);
  }
  due_ns_ = std::min(due_ns_, extra_try_ns_);
}

void ThreadSampler::take_sleep(SwitchRing& switches, int64_t weight_ns,
                               std::vector<Happening>& out) {
  const int64_t now_ns = perf_clock_ns();
  const auto asleep_since_ns = [&] {
    switches.read(clock_, out);
    return switches.asleep_since_ns();
  };
  const int64_t since_ns = asleep_since_ns();
  if (switches.is_open() && since_ns == 0) return;
  if (since_ns == 0 || since_ns != sleep_since_ns_ || !sleep_) {
    char buffer[256];
    const std::string_view line = sleep_file_.read(buffer);
    const std::optional<SleepState> state = parse_sleep_state(line);
    if (state) {
      sleep_ = sampler_.take_asleep(tid_, *state, now_ns);
      const bool has_run = switches.is_open()
                               ? asleep_since_ns() != since_ns
                               : parse_sleep_state(sleep_file_.read(buffer)) != state;
      // Leaving a brief sleep out would give its time to the thread's long ones.
      if (has_run)
        sleep_ =
            TakenSample{.stack = {{0}}, .doing = kind_of_sleep(pid_, *state), .taken_ns = now_ns};
    } else {
      char stat[1024];
      const char letter = line.empty() ? read_task(pid_, tid_, stat).state() : 'R';
      if (letter != 'S' && letter != 'D') return;
      was_refused_ = true;
      sleep_ = TakenSample{{{0}}, Doing::other_sleep};
    }
    sleep_since_ns_ = since_ns;
  }
  if (sleep_) slept_ns_ = switches.totals(now_ns).blocked_ns;
  keep(sleep_, now_ns, weight_ns, out);
}

void ThreadSampler::add(std::span<const FoundSample> found, Time until, uint32_t last_site) {
  for (const FoundSample& each : found) {
    const auto known = unplaced_.find(each.ticket);
    if (!each.standing || known == unplaced_.end()) continue;
    const TakenSample& sample = known->second;
    habits_.learn(sample.stack.function, sample.doing > Doing::kernel, *each.standing);
  }
  SampleBatch batch{number_, std::exchange(added_until_, until), until, ring_.period_ns()};
  for (const FoundSample& each : found) {
    auto entry = unplaced_.extract(each.ticket);
    if (!entry) continue;
    TakenSample& sample = batch.samples.emplace_back(std::move(entry.mapped()));
    const std::optional<Standing> standing =
        each.standing ? each.standing
                      : habits_.usual_standing(sample.stack.function, sample.doing > Doing::kernel);
    sample.standing = standing.value_or(Standing{last_site, false});
  }
  std::ranges::sort(batch.samples, {}, &TakenSample::time);
  for (const TakenSample& each : batch.samples) note_telling(each);
  batch.dropped = std::exchange(dropped_, 0);
  sampler_.add(std::move(batch));
}

}  // namespace lagline::observer

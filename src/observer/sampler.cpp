#include "observer/sampler.h"

#include "format/module_kinds.h"

#include <sys/syscall.h>

#include <algorithm>

namespace lagline::observer {

using format::Doing;

Sampler::Sampler(format::Live& live, format::Scribe& scribe, const ProcessClock& clock,
                 FrameTables& tables)
    : live_(live),
      scribe_(scribe),
      clock_(clock),
      code_(live, scribe, tables),
      unwinder_(code_),
      store_(live.progress, scribe),
      pace_(live.wishes.enabled("sampling") ? live.wishes.sample_period_ns : 0) {}

void Sampler::begin_round(bool may_read, Round round) {
  constexpr uint64_t kBytesOfSample = 9;
  if (pace_.period_ns(0) == 0) return;
  const bool is_last = round == Round::last;
  may_read_ = may_read;
  code_.begin_round(may_read, is_last);
  // At the usual pace only looks count. They keep a clock of their own, whereas a round that a
  // sample began would find the threads that wait for this one asleep too often.
  const int64_t now_ns = format::monotonic_ns();
  const int64_t period_ns = pace_.sleep_period_ns();
  const bool is_by_looks = period_ns >= format::kSliceNs;
  is_sleep_due_ = (!is_by_looks || round == Round::look) && !is_last &&
                  now_ns - sleep_round_ns_ >= period_ns - (is_by_looks ? format::kSliceNs / 2 : 0);
  if (is_sleep_due_) sleep_round_ns_ = now_ns;
  has_interpreter_ = may_read && interpreter_ && interpreter_->is_present();
  const int64_t age_ns = clock_.ns_for_ticks(clock_.ticks() - live_.process.start.ticks);
  pace_.update(age_ns, store_.bytes() + samples_ * kBytesOfSample);
  if (has_interpreter_) {
    pace_.weigh_cost(age_ns, [] { return format::clock_ns(CLOCK_THREAD_CPUTIME_ID); });
  }
}

int64_t Sampler::next_round_ns() const {
  const int64_t period_ns = pace_.sleep_period_ns();
  return period_ns > 0 && period_ns < format::kSliceNs ? sleep_round_ns_ + period_ns : INT64_MAX;
}

std::optional<TakenSample> Sampler::take(int32_t tid, int64_t perf_ns, Doing doing,
                                         const Registers& registers, std::span<const uint8_t> copy,
                                         uintptr_t futex) {
  constexpr int64_t kRecentNs = 2'000'000;
  const bool sleeps = doing > Doing::kernel;
  const Unwinder::Age age = sleeps                                  ? Unwinder::Age::same
                            : perf_clock_ns() - perf_ns < kRecentNs ? Unwinder::Age::recent
                                                                    : Unwinder::Age::old;
  StackMemory memory(may_read_ ? live_.process.pid : 0, registers.sp(), copy);
  stack_.doing = doing;
  stack_.flags = 0;
  stack_.taken_ns = perf_ns;
  stack_.futex = futex;
  unwinder_.unwind(registers, memory, age, stack_);
  if (has_interpreter_ && !interpreter_->merge(tid, memory, stack_)) return std::nullopt;
  return TakenSample{store_.spot(stack_),     stack_.doing,         stack_.flags, stack_.taken_ns,
                     memory.went_past_copy(), is_in_runtime(stack_)};
}

bool Sampler::is_in_runtime(const Stack& stack) const {
  for (const StackFrame& frame : stack.frames) {
    const std::string_view module = code_.name_of(frame.frame.module);
    if (!format::is_c_library(module)) return format::is_thread_runtime(module);
  }
  return false;
}

std::optional<TakenSample> Sampler::take_asleep(int32_t tid, const SleepState& state,
                                                int64_t perf_ns) {
  Registers registers;
  registers.set(Registers::kStackPointer, state.sp);
  registers.set(Registers::kProgramCounter, state.pc);
  return take(tid, perf_ns, kind_of_sleep(live_.process.pid, state), registers, {},
              state.call == SYS_futex ? state.arguments[0] : 0);
}

std::optional<TakenSample> Sampler::take_interpreted(int32_t tid, Doing doing) {
  StackMemory memory(live_.process.pid, 0, {});
  Stack stack{.doing = doing, .taken_ns = perf_clock_ns()};
  if (!interpreter_->merge(tid, memory, stack)) return std::nullopt;
  return TakenSample{store_.spot(stack), doing, stack.flags, stack.taken_ns};
}

void Sampler::record(const SampleBatch& batch, std::span<const TakenSample> samples,
                     uint64_t dropped) {
  size_t frames = 0;
  for (const TakenSample& sample : samples) frames += sample.stack.spots.size();
  store_.make_room(frames);
  format::Samples running{batch.thread, batch.begin, batch.end, batch.period_ns};
  format::SystemSamples others{batch.thread, batch.begin, {}, static_cast<uint32_t>(dropped)};
  for (const TakenSample& sample : samples) {
    const format::Hit hit{sample.stack.spots[0], sample.standing.site, sample.standing.in_call};
    const format::HitDetail detail{
        store_.callers_of(sample.stack), sample.flags,
        static_cast<int32_t>(clock_.ns_for_ticks(sample.time - batch.begin) / 1'000'000)};
    if (sample.doing == Doing::running) {
      running.hits.push_back(hit);
      running.details.push_back(detail);
    } else {
      others.hits.push_back(
          {sample.doing, static_cast<uint32_t>(sample.weight_ns / 1000), hit, detail});
    }
  }
  store_.flush();
  if (!running.hits.empty()) scribe_.add(format::Stream::timeline, running);
  if (!others.hits.empty() || dropped > 0) scribe_.add(format::Stream::timeline, others);
}

void Sampler::add(SampleBatch batch) {
  samples_ += batch.samples.size();
  for (std::span<const TakenSample> left = batch.samples; !left.empty() || batch.dropped > 0;) {
    const size_t count = std::min(left.size(), format::kMaxHitsPerRecord);
    record(batch, left.first(count), std::exchange(batch.dropped, 0));
    left = left.subspan(count);
  }
}

}  // namespace lagline::observer

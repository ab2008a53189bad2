// Turns the samples of one process's threads into stacks, and those into records.
#pragma once

#include <memory>

#include "observer/sample_pace.h"
#include "observer/sleep_state.h"
#include "observer/stack_store.h"
#include "observer/step_finder.h"
#include "observer/unwinder.h"

namespace lagline::observer {

struct TakenSample {
  SpottedStack stack;
  format::Doing doing = format::Doing::running;
  uint8_t flags = 0;
  /// As in `Stack`.
  int64_t taken_ns = 0;
  bool went_past_copy = false;
  /// It lies in OpenMP's or TBB's own code, where a thread may spin for ever.
  bool is_in_runtime = false;
  /// The time that it stands for.
  int64_t weight_ns = 0;
  Time time = 0;
  Standing standing = {};
};

/// One thread's samples between two times.
struct SampleBatch {
  uint32_t thread = 0;
  Time begin = 0;
  Time end = 0;
  int64_t period_ns = 0;
  std::vector<TakenSample> samples;
  uint64_t dropped = 0;
};

class Sampler {
 public:
  Sampler(format::Live& live, format::Scribe& scribe, const ProcessClock& clock,
          FrameTables& tables);

  void set_interpreter(std::unique_ptr<Interpreter> interpreter) {
    interpreter_ = std::move(interpreter);
  }

  enum class Round : uint8_t { between_looks, look, last };
  /// Begins a reading of all threads' rings. `may_read`: the pid is still this program's.
  void begin_round(bool may_read, Round round);
  bool may_read() const { return may_read_; }
  /// Whether sleeping threads are sampled in this round.
  bool is_sleep_due() const { return is_sleep_due_; }
  /// When the next round must be, on the monotonic clock, if the observer's looks are too few.
  int64_t next_round_ns() const;
  const SamplePace& pace() const { return pace_; }

  bool has_interpreter() const { return has_interpreter_; }

  /// `copy` is what lay at the stack pointer; a sleeping thread needs none. Absent if the sample is
  /// torn.
  std::optional<TakenSample> take(int32_t tid, int64_t perf_ns, format::Doing doing,
                                  const Registers& registers, std::span<const uint8_t> copy,
                                  uintptr_t futex = 0);
  std::optional<TakenSample> take_asleep(int32_t tid, const SleepState& state, int64_t perf_ns);
  /// A sample that the kernel has not taken: it has only the interpreter's frames.
  std::optional<TakenSample> take_interpreted(int32_t tid, format::Doing doing);
  void add(SampleBatch batch);
  uint64_t samples() const { return samples_; }

 private:
  bool is_in_runtime(const Stack& stack) const;
  void record(const SampleBatch& batch, std::span<const TakenSample> samples, uint64_t dropped);

  format::Live& live_;
  format::Scribe& scribe_;
  const ProcessClock& clock_;
  CodeMap code_;
  Unwinder unwinder_;
  StackStore store_;
  SamplePace pace_;
  std::unique_ptr<Interpreter> interpreter_;
  Stack stack_;
  bool may_read_ = false;
  bool is_sleep_due_ = false;
  int64_t sleep_round_ns_ = 0;
  bool has_interpreter_ = false;
  uint64_t samples_ = 0;
};

}  // namespace lagline::observer

#include "recorder/helper.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/memory.h"
#include "recorder/own_cost.h"
#include "recorder/sampler.h"
#include "recorder/settings.h"
#include "recorder/setup.h"
#include "recorder/slicer.h"
#include "recorder/thread_search.h"
#include "recorder/witnesses.h"

namespace lagline::recorder {
namespace {

// What the first tier may write, before compression. With the witnesses and the blocks' headers
// these stay below 20 KB a second.
constexpr size_t kSliceBytesPerLook = 1100;
constexpr int32_t kTransfersPerLook = 10;
constexpr int64_t kTotalsBytesPerWrite = 2500;
/// More threads than this take turns, and get longer slices.
constexpr uint32_t kThreadsPerLook = 6;
constexpr uint32_t kLooksPerWrite = 10;

/// Ranks that wait for each other all lose what any of them loses. So their helpers look at the
/// same moments, by the wall clock, and the job pays for one look where it would pay for each.
Time time_of_next_look() {
  const int64_t soonest_ns = clock_ns(CLOCK_REALTIME) + format::kSliceNs / 2;
  return ticks() + ticks_for_ns(format::kSliceNs * 3 / 2 - soonest_ns % format::kSliceNs);
}

class Helper {
 public:
  void run(Recording& recording);
  bool drain_queues();

  Output output;
  std::atomic<void (*)()> flush_hooks[8];
  std::atomic<int32_t> tid;
  /// Becomes 1 once the counters are open.
  std::atomic<uint32_t> is_counting;

 private:
  void look(bool at_all_threads);
  void adjust_sampling();
  void add_totals(bool last);
  void write(bool last);
  bool is_filling() const;
  void limit_trace();
  bool has_worked_hard() const;

  Recording* recording_;
  uint64_t looks_;
  int32_t allowance_given_;
  int64_t totals_credit_bytes_;
  uint64_t queue_heads_[2];
  uint64_t trace_heads_[format::kMaxThreads];
  Witnesses witnesses_;
  ThreadSearch search_;
  ProcessCounters counters_;
  Sampler sampler_;
  Slicer slicer_;
  CostMeter cost_meter_;
};

Helper* helper = nullptr;
__thread bool is_helper __attribute__((tls_model("initial-exec"))) = false;

void Helper::adjust_sampling() {
  const int32_t left = recording_->transfer_allowance;
  const int32_t chosen = allowance_given_ - left;
  const uint32_t threshold = slow::transfer_threshold;
  if (chosen > 2 * kTransfersPerLook) slow::transfer_threshold = threshold / 2;
  if (chosen < kTransfersPerLook / 2) slow::transfer_threshold = threshold << 1 | 1;
  if (chosen == 0) slow::transfer_threshold = threshold << 2 | 3;
  allowance_given_ = std::min(std::max(left, 0) + kTransfersPerLook, 6 * kTransfersPerLook);
  recording_->transfer_allowance = allowance_given_;
}

void Helper::look(bool at_all_threads) {
  format::Live& live = *recording_->live;
  const uint32_t count = live.thread_count.acquire();
  uint32_t running = 0;
  for (uint32_t i = 0; i < count; ++i) running += live.threads[i].ended.get() ? 0 : 1;
  const uint32_t turns =
      at_all_threads ? 1
                     : std::max(running - 1 + kThreadsPerLook, kThreadsPerLook) / kThreadsPerLook;
  const size_t budget = kSliceBytesPerLook / std::clamp(running, 1U, kThreadsPerLook);

  witnesses_.begin_round();
  sampler_.begin_round(*recording_);
  for (uint32_t i = 0; i < count; ++i) {
    const bool has_turn = (i + looks_) % turns == 0;
    sampler_.look_at(i, has_turn ? 0 : SwitchRing::kMostHits / 2);
    if (!has_turn) continue;
    witnesses_.look_at(i);
    slicer_.slice(i, budget);
  }
  witnesses_.look_at_memory();
  search_.look(*recording_, witnesses_.watched_cpu_ns());
  adjust_sampling();
  const format::ClockReading now = read_clocks();
  live.alive_ticks.set(now.ticks);
  live.alive_monotonic_ns.set(now.monotonic_ns);
  ++looks_;
}

void Helper::add_totals(bool last) {
  constexpr uint32_t kAlwaysStated = 8;
  constexpr int64_t kMostCreditBytes = 8 * kTotalsBytesPerWrite;
  format::Drain& drain = output.drain();
  slicer_.add_new_cells(drain);
  // A program with very many cells or threads has them written less often.
  totals_credit_bytes_ = std::min(totals_credit_bytes_ + kTotalsBytesPerWrite, kMostCreditBytes);
  const bool in_full = last || totals_credit_bytes_ > 0;
  const uint64_t bytes_before = drain.added_bytes();
  const uint32_t threads = recording_->live->thread_count.acquire();
  for (uint32_t i = 0; i < (in_full ? threads : std::min(threads, kAlwaysStated)); ++i) {
    drain.add_thread_state(*recording_->live, i, ticks());
  }
  if (in_full) slicer_.add_totals(drain);
  counters_.add_totals(drain);
  drain.add(cost_meter_.measure(*recording_, sampler_.samples()));
  totals_credit_bytes_ -= drain.added_bytes() - bytes_before;
}

/// Writes the queues and the traces, after whatever the drain holds already.
bool Helper::drain_queues() {
  format::Live& live = *recording_->live;
  format::Drain& drain = output.drain();
  drain.set_time(read_clocks());
  for (const Stream stream : {Stream::catalog, Stream::timeline}) {
    const format::LiveQueue& queue = live.queue(stream);
    drain.add_queue(live, stream, queue.tail.get(),
                    queue_heads_[static_cast<int>(stream)] = queue.head.acquire());
  }
  const uint32_t threads = live.thread_count.acquire();
  for (uint32_t i = 0; i < threads; ++i) {
    trace_heads_[i] = live.threads[i].trace_head.acquire();
    drain.add_trace(live, i, recording_->threads[i].load()->details->trace_ring,
                    live.threads[i].trace_tail.get(), trace_heads_[i]);
  }
  if (!drain.flush()) {
    stop_recording(*recording_, output.problem().view());
    return false;
  }

  recording_->on_trial = false;
  live.on_trial.set(false);
  // Only what is safely in the file may be overwritten.
  for (int i = 0; i < 2; ++i) live.queues[i].tail.publish(queue_heads_[i]);
  for (uint32_t i = 0; i < threads; ++i) live.threads[i].trace_tail.publish(trace_heads_[i]);
  ++recording_->drains;
  wake_all(recording_->drains);
  return true;
}

void Helper::write(bool last) {
  for (const std::atomic<void (*)()>& entry : flush_hooks) {
    if (void (*hook)() = entry) hook();
  }
  output.drain().set_time(read_clocks());
  add_totals(last);
  if (!drain_queues() || !last) return;

  format::Live& live = *recording_->live;
  char status[4096];
  const int64_t peak_kb = format::number_at(
      format::after(format::read_start("/proc/thread-self/status", status), "VmHWM:"));
  output.drain().add(format::End{ticks(), live.ending.get(), live.ending_code.get(), live.dropped,
                                 std::max(peak_kb * 1024, live.peak_rss_bytes.get())});
  if (!output.drain().flush()) stop_recording(*recording_, output.problem().view());
}

bool Helper::is_filling() const {
  const format::Live& live = *recording_->live;
  for (const format::LiveQueue& queue : live.queues) {
    if (queue.head.get() - queue.tail.get() >= format::kQueueBytes / 2) return true;
  }
  return std::any_of(live.threads, live.threads + live.thread_count.get(), [](const auto& thread) {
    return thread.trace_head.get() - thread.trace_tail.get() >= format::kTraceRingEntries / 2;
  });
}

void Helper::limit_trace() {
  if (!recording_->traced || output.size_bytes() < recording_->max_trace_bytes) return;
  recording_->traced = false;
  call_attention(*recording_);
  set_source("trace", true, "it reached --max-size; the rest of the run has summaries only");
}

bool Helper::has_worked_hard() const {
  constexpr int64_t kMuchTimeNs = 200'000'000;
  constexpr uint64_t kMuchDataBytes = 1 << 20;
  const format::Live& live = *recording_->live;
  const Tables& tables = recording_->tables;
  format::Sums io;
  for (uint32_t id = 1; id < live.cell_count.acquire(); ++id) {
    const Name* name = tables.names[tables.sites[live.cells[id].key.unpack(id).site].name];
    if (name != nullptr && name->domain == Domain::io) io.add(live.cells[id].sums());
  }
  const int64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return cpu_ns + ns_for_ticks(io.call) >= kMuchTimeNs || io.bytes >= kMuchDataBytes;
}

void Helper::run(Recording& recording) {
  recording_ = &recording;
  allowance_given_ = recording.transfer_allowance;
  counters_.start();
  is_counting = 1;
  wake_all(is_counting);
  slicer_.start(recording);
  witnesses_.start(recording);
  for (Time next_look = ticks() + ticks_for_ns(format::kSliceNs); recording.active;) {
    const uint32_t calls_seen = recording.helper_calls;
    const bool finishing = recording.finishing;
    // The clock's rate is known only roughly, and a second sleep would cost as much as the first.
    const bool is_due = finishing || ticks() >= next_look - ticks_for_ns(format::kSliceNs / 50);
    if (recording.on_trial && is_due && has_worked_hard()) recording.on_trial = false;
    if (finishing && recording.on_trial) break;
    if (!recording.on_trial && recording.live->on_trial.get()) write(false);
    witnesses_.follow_threads();
    if (finishing) {
      look(true);
      write(true);
      break;
    }
    if (is_due) {
      next_look = time_of_next_look();
      look(false);
      if (looks_ % kLooksPerWrite == 1 && !recording.on_trial) write(false);
    }
    if (recording.write_wanted.exchange(false) || is_filling()) drain_queues();
    limit_trace();
    wait_while(recording.helper_calls, calls_seen,
               std::clamp<int64_t>(ns_for_ticks(next_look - ticks()), 0, 2 * format::kSliceNs));
  }
  recording.active = false;
  output.close();
  remove_mapping(*recording.live);
  recording.helper_done = 1;
  wake_all(recording.helper_done);
}

}  // namespace

Output* prepare_helper() {
  helper = reserve_zeroed<Helper>();
  return helper != nullptr ? &helper->output : nullptr;
}

bool start_helper(Recording& recording) {
  static constinit Recording* started_for = nullptr;
  started_for = &recording;
  recording.transfer_allowance = kTransfersPerLook;
  const bool started = start_own_thread([] {
    is_helper = true;
    helper->tid = syscall(SYS_gettid);
    leave_programs_descriptors();
    helper->run(*started_for);
  });
  // Counters must be open before the program starts its threads.
  constexpr int64_t kPatienceNs = 2'000'000'000;
  if (started && !settings().counters.empty()) wait_while(helper->is_counting, 0, kPatienceNs);
  return started;
}

int32_t helper_tid() { return helper->tid; }

bool on_helper_thread() { return is_helper; }

bool drain_queues_now() { return helper->drain_queues(); }

void at_flush(void (*hook)()) {
  if (started_recording() != nullptr) add_once(helper->flush_hooks, hook);
}

}  // namespace lagline::recorder

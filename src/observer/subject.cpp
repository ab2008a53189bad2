#include "observer/subject.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <thread>

#include "format/catalog.h"
#include "format/file_writer.h"
#include "observer/own_cost.h"
#include "observer/python_frames.h"
#include "observer/setup_facts.h"

namespace lagline::observer {
namespace {

namespace fs = std::filesystem;
using format::Ending;
using format::kSliceNs;
using format::Stream;
using format::text_in;

/// What slices may take, before compression. With the rest that stays below 20 KB a second.
constexpr size_t kSliceBytesPerLook = 1100;
/// More threads than this take turns, and get longer slices.
constexpr uint32_t kThreadsPerLook = 6;
constexpr uint32_t kLooksPerWrite = 10;
/// A process that was left alone for longer has lost samples and witnesses.
constexpr int64_t kLateNs = 2'000'000'000;

}  // namespace

Subject::Subject(Commons& commons, std::unique_ptr<format::LiveMapping> mapping,
                 std::string limitation)
    : commons_(commons),
      mapping_(std::move(mapping)),
      live_(mapping_->live()),
      pid_(live_.process.pid),
      launcher_(live_.process.launcher),
      limitation_(std::move(limitation)),
      handle_(live_.process),
      clock_(live_),
      is_stand_in_(mapping_->is_stand_in()) {}

bool Subject::is_running() const {
  const std::lock_guard lock(mutex_);
  return mapping_->is_stand_in() ? handle_.is_same_program() : mapping_->is_in_use();
}

bool Subject::may_continue_in(const format::LiveProcess& process) const {
  const format::LiveProcess& own = live_.process;
  return is_stand_in_ && process.pid == pid_ && process.start_jiffies == own.start_jiffies &&
         process.forked == own.forked && text_in(process.executable) == text_in(own.executable) &&
         text_in(process.clock) == text_in(own.clock);
}

void Subject::hand_over(std::unique_ptr<format::LiveMapping> mapping) {
  const std::lock_guard lock(mutex_);
  successor_ = std::move(mapping);
  is_stand_in_ = false;
  wake();
}

void Subject::expect_exit(int32_t code) {
  live_.ending_code.set(code);
  live_.ending.set(Ending::exit);
}

/// The record goes on in the same file, with the calls from now on.
void Subject::take_over_mapping() {
  const std::lock_guard lock(mutex_);
  if (!successor_) return;
  format::Live& real = successor_->live();
  // Its first thread has its number a moment later.
  if (real.thread_count == 0 && successor_->is_in_use() && !real.finishing.get()) return;
  std::ranges::copy(live_.file, real.file);
  real.process.start = live_.process.start;
  real.process.age_ns = live_.process.age_ns;
  real.progress.copy(live_.progress);
  real.uses_pmu.set(live_.uses_pmu.get());
  const std::unique_ptr<format::LiveMapping> successor = std::move(successor_);
  if (!mapping_->become(*successor)) throw std::runtime_error("cannot map the process's counts");
  live_.is_watched.set(true);
  answer();
}

/// Returns false if its process left a mapping after all, which is then to be taken over.
bool Subject::stop_standing_in() {
  commons_.find_processes();
  const std::lock_guard lock(mutex_);
  is_stand_in_ = false;
  return !successor_;
}

void Subject::begin() {
  std::optional<format::ProcessFile> earlier;
  has_file_ = live_.is_watched.get() && fs::exists(text_in(live_.file));
  if (has_file_) file_bytes_ = earlier.emplace(fs::path(text_in(live_.file))).size_bytes();
  if (earlier && format::read_catalog(*earlier).end) {
    is_finished_ = true;
    return;
  }
  scribe_.emplace(live_, earlier ? &*earlier : nullptr);
  slicer_.emplace(live_, *scribe_);
  sampler_.emplace(live_, *scribe_, clock_, commons_.frame_tables);
  sampler_->set_interpreter(std::make_unique<PythonFrames>(live_, *scribe_));
  last_look_ns_ = live_.process.start.monotonic_ns;
  if (live_.is_watched.get()) {
    slicer_->skip_to_present();
    scribe_->set_source("observer", true,
                        "one was killed; calls are counted, but nothing else is known of the "
                        "time until the next began");
    last_look_ns_ = clock_.read().monotonic_ns;
  }
  if (!limitation_.empty()) {
    const bool lacks_memory = live_.lacked_memory.get();
    live_.lacked_memory.set(false);
    scribe_->set_source(lacks_memory ? "shared-memory" : "recorder", false, limitation_);
  }
  if (!live_.wishes.enabled("salvage")) mapping_->remove();
  static const bool goes_with_job = shared_memory_goes_with_job();
  scribe_->set_source("salvage", live_.wishes.enabled("salvage"),
                      !live_.wishes.enabled("salvage")
                          ? "switched off; a kill of the observer too loses the last second"
                      : commons_.board.place > 0 ? "/dev/shm has no room, so the counts lie in /tmp"
                      : goes_with_job            ? format::kMemoryGoesWithJob
                                                 : "");
  const std::string_view obstacle =
      clock_.is_foreign() ? "the process runs in an emulator" : handle_.obstacle();
  if (!obstacle.empty()) {
    scribe_->set_source(
        "observer", false,
        std::string(obstacle) + ", so its calls are counted but it has no witnesses or samples");
  } else if (is_running()) {
    scribe_->add(Stream::timeline, commons_.seating.cpus());
    write_setup_facts(pid_, *scribe_);
    counters_.start(live_, *scribe_);
    threads_.emplace(Surroundings{live_, commons_.board, *scribe_, clock_, *sampler_,
                                  commons_.steal, commons_.competitors});
    threads_->follow_threads();
    sampler_->begin_round(true, Sampler::Round::between_looks);
  }
  live_.is_watched.publish(true);
  answer();
}

void Subject::note_lateness(bool is_running) {
  const int64_t now_ns = clock_.read().monotonic_ns;
  const int64_t since_ns = std::exchange(last_look_ns_, now_ns);
  // A look at a process that has gone tells nothing, so there less of a delay loses more.
  const bool was_missed = is_running ? now_ns - since_ns > kLateNs
                                     : live_.own_monotonic_ns.get() - since_ns > 3 * kSliceNs;
  if (!was_missed) return;
  scribe_->set_source("observer", true,
                      "it was stopped or absent for a while; calls are counted, but samples and "
                      "witnesses of that time are missing");
}

void Subject::look_at_status() {
  constexpr int64_t kSmallestChangeBytes = 64 << 10;
  const ProcessHandle::Status status = handle_.read_status();
  format::Shared<int64_t>& peak = live_.progress.peak_rss_bytes;
  peak.set(std::max({peak.get(), status.peak_rss_bytes, status.rss_bytes}));
  if (status.rss_bytes != 0 && std::abs(status.rss_bytes - rss_bytes_) >= kSmallestChangeBytes) {
    rss_bytes_ = status.rss_bytes;
    scribe_->add(Stream::timeline, format::Memory{clock_.ticks(), rss_bytes_});
  }
  // It did that without the C library, or it would have told us.
  if (status.seccomp_level > live_.process.seccomp_level && !mapping_->is_stand_in() &&
      !live_.finishing.get()) {
    live_.is_sandboxed.set(true);
    live_.ending.set(Ending::stopped);
    scribe_->set_source("recorder", false, "the program sandboxed itself with seccomp");
  }
}

void Subject::note_denormals() {
  const Time set = live_.denormals_ticks.acquire();
  if (std::exchange(told_denormals_, set) == set) return;
  const Time clear = std::max(live_.before_denormals_ticks.get(), live_.process.start.ticks);
  scribe_->add(Stream::timeline, format::Denormals{std::min(clear, set), set,
                                                   std::popcount(live_.float_flags.get()) > 1});
}

void Subject::look(bool is_running, bool is_last) {
  if (handle_.obstacle().empty() && !clock_.is_foreign()) note_lateness(is_running);
  const auto threads = live_.threads_in_use();
  const auto running = static_cast<uint32_t>(std::ranges::count_if(
      threads, [](const format::LiveThread& thread) { return !thread.ended.get(); }));
  const uint32_t turns =
      is_last ? 1 : (std::max(running, 1U) + kThreadsPerLook - 1) / kThreadsPerLook;
  const size_t budget =
      (kSliceBytesPerLook - slicer_->beat_bytes()) / std::clamp(running, 1U, kThreadsPerLook);
  // A trace has a bound of its own.
  if (!live_.wishes.traced)
    slice_pace_.update(static_cast<int64_t>(looks_) * kSliceNs, file_bytes_);
  const uint32_t looks_per_slice =
      is_last ? 1 : turns * std::max(1U, slice_pace_.looks_per_slice() / turns);
  if (threads_) {
    // After an exec the kernel goes on sampling what is now another program.
    const bool has_made_exec = !is_running && live_.ending.get() == Ending::exec;
    sampler_->begin_round(is_running, is_last ? Sampler::Round::last : Sampler::Round::look);
    threads_->follow_steps(has_made_exec ? scribe_->end().time : INT64_MAX, is_last);
  }
  for (uint32_t number = 0; number < threads.size(); ++number) {
    if ((number + looks_) % turns != 0) continue;
    if ((number + looks_) % looks_per_slice == 0) slicer_->slice(number, budget);
    if (threads_) threads_->look_at(number, is_running);
  }
  if (threads_ && is_running) {
    cpu_ns_ = std::max(cpu_ns_, process_cpu_ns(pid_));
    look_at_status();
    if (!is_last && looks_ % turns == 0) threads_->note_unwatched_work(turns > 1);
    if (!is_last) threads_->search();
  }
  if (is_running && !live_.finishing.get()) {
    const format::ClockReading now = clock_.read();
    live_.progress.alive_monotonic_ns.set(now.monotonic_ns);
    live_.progress.alive_ticks.set(now.ticks);
  }
  note_denormals();
  gpus_.look(live_, threads_ ? pid_ : 0, clock_, *scribe_, is_last);
  ++looks_;
}

bool Subject::deserves_file() const {
  // What has gathered over hours cannot be held back for ever.
  constexpr size_t kMostHeldBytes = 256 << 10;
  const int64_t lasted_ns = clock_.ns_for_ticks(scribe_->end().time - live_.process.start.ticks);
  return has_file_ || live_.kept.get() || live_.write_wanted || trace_is_filling() ||
         scribe_->added_bytes() > kMostHeldBytes ||
         format::has_worked_hard(live_, threads_ ? cpu_ns_ : lasted_ns);
}

bool Subject::folder_is_due() const {
  return has_file_ || format::monotonic_ns() >= commons_.folder_due_ns;
}

bool Subject::trace_is_filling() const {
  return std::ranges::any_of(live_.threads_in_use(), [](const format::LiveThread& thread) {
    return thread.trace_head.get() - thread.trace_tail.get() >= format::kTraceRingEntries / 2;
  });
}

/// A process whose calls were not counted mostly has no file in which to say so.
void Subject::note_what_others_lack() {
  if (commons_.board.lacked_memory.get() && limitation_.empty() &&
      !std::exchange(told_of_jobs_memory_, true)) {
    scribe_->set_source("shared-memory", true,
                        "the job's tenth of /dev/shm was used up, so calls of other processes "
                        "on the host are missing");
  }
  if (commons_.board.put_off_a_start.get() && !std::exchange(told_of_short_processes_, true)) {
    scribe_->set_source("short-processes", true,
                        "the job started very many processes, and calls that some made in their "
                        "first 5 ms are missing");
  }
}

void Subject::add_totals(bool is_last) {
  note_what_others_lack();
  scribe_->add_totals(is_last ? scribe_->end().time : clock_.ticks(), is_last);
  counters_.add_totals(live_, *scribe_);
  scribe_->add(Stream::catalog, measure_own_cost(live_, clock_, sampler_->samples(), is_last));
}

/// The file is opened each time, so that a shared file system shows the blocks to other hosts.
void Subject::append(std::span<const uint8_t> blocks) {
  if (!has_file_) format::prepare_file(live_);
  file_bytes_ += blocks.size();
  format::append_to_file(fs::path(text_in(live_.file)), blocks, !std::exchange(has_file_, true));
}

void Subject::write(const std::optional<format::End>& end) {
  // A reader takes the last block's time for the process's.
  const bool is_long_over = end && clock_.ticks() - end->time > clock_.ticks_for_ns(kLateNs);
  append(scribe_->take_blocks(is_long_over ? live_.last_reading() : clock_.read(), end));
  scribe_->release_taken();
  if (!end && live_.wishes.traced && file_bytes_ >= live_.wishes.max_trace_bytes &&
      !live_.trace_is_full.get()) {
    live_.trace_is_full.set(true);
    scribe_->set_source("trace", true,
                        "it reached --max-size; the rest of the run has summaries only");
  }
}

/// Sleeps until the bell rings, and meanwhile takes the samples that cannot wait for a look.
void Subject::rest(uint32_t bell, int64_t until_ns) {
  while (true) {
    const bool may_sample = threads_ && live_.ending.get() != Ending::exec;
    const int64_t wake_ns = may_sample ? std::min(until_ns, threads_->samples_due_ns()) : until_ns;
    const auto await =
        may_sample && threads_->is_woken_by_samples() ? await_sample : format::await_change;
    await(live_.bell, bell, std::max<int64_t>(wake_ns - format::monotonic_ns(), 0));
    if (!may_sample || live_.bell != bell || format::monotonic_ns() >= until_ns) return;
    if (live_.ending.get() == Ending::exec) continue;
    sampler_->begin_round(true, Sampler::Round::between_looks);
    threads_->take_samples();
  }
}

void Subject::watch_until_end() {
  // The first is soon, so that a short process gets one.
  int64_t next_look_ns = format::monotonic_ns() + std::min(time_to_next_look_ns(), kSliceNs);
  uint64_t next_write = 1;
  int64_t ending_since_ns = 0;
  while (true) {
    take_over_mapping();
    const uint32_t bell = live_.bell;
    const bool runs = is_running();
    if (!runs && mapping_->is_stand_in() && !stop_standing_in()) continue;
    if (!runs || live_.finishing.acquire() || live_.is_sandboxed.get()) return finish(runs);
    // The pid may be another program's at any moment.
    const bool may_exec = live_.ending.get() == Ending::exec;
    if (threads_ && !may_exec) threads_->follow_threads();
    const bool looks = format::monotonic_ns() >= next_look_ns - kSliceNs / 50;
    if (looks) {
      next_look_ns = format::monotonic_ns() + time_to_next_look_ns();
      // Only an interpreter's samples need the program's own CPU.
      if (sampler_->has_interpreter()) commons_.seating.step_aside();
      if (!may_exec) look(true, false);
    }
    // A scheduler kills what is left as soon as the ranks have gone.
    const bool is_ending = commons_.is_told_to_end && ending_since_ns == 0;
    if (is_ending) {
      ending_since_ns = format::monotonic_ns();
      if (!may_exec) look(true, false);
      add_totals(false);
    }
    const bool is_urgent = is_ending || trace_is_filling();
    const bool is_regular = looks_ >= next_write;
    if ((is_urgent || ((is_regular || live_.write_wanted || !has_file_) && folder_is_due())) &&
        deserves_file()) {
      live_.write_wanted = false;
      if (is_regular) {
        next_write = looks_ + kLooksPerWrite;
        add_totals(false);
        if (!may_exec)
          pulses_.take(live_, *scribe_, clock_, threads_ ? &*threads_ : nullptr, *sampler_);
        if (threads_ && pulses_.may_hide_a_wait()) threads_->hurry_search();
      }
      write();
      answer();
    }
    if (looks && threads_)
      commons_.seating.take_seat(threads_->busy_cpus(), sampler_->has_interpreter());
    const int64_t now_ns = format::monotonic_ns();
    const bool may_die = ending_since_ns != 0 && now_ns - ending_since_ns < kLateNs;
    rest(bell, std::min(next_look_ns, now_ns + (may_die ? kSliceNs / 50 : 2 * kSliceNs)));
  }
}

void Subject::finish(bool is_running) {
  if (!is_running && live_.ending.get() == Ending::unknown && handle_.lives_on()) {
    live_.ending.set(Ending::exec);
  }
  if (threads_ && is_running) threads_->follow_threads();
  look(is_running, true);
  if (!deserves_file()) return;
  add_totals(true);
  const format::End end = scribe_->end();
  // The process need not wait for that: its mapping stays until it is written.
  for (; !folder_is_due(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    live_.is_finished.publish(true);
    answer();
  }
  write(end);
}

void Subject::give_up(const std::exception& problem) {
  format::copy_text(problem.what(), live_.problem);
  live_.has_problem.publish(true);
  has_file_ = false;
}

/// Tells the process that it may go, and gives its memory back to the job once it has.
void Subject::release() {
  mapping_->remove();
  is_finished_ = true;
  constexpr int64_t kSubstantialNs = 200'000'000;
  commons_.on_finished(live_.process.is_launched ||
                       clock_.ns_for_ticks(clock_.ticks() - live_.process.start.ticks) >
                           kSubstantialNs);
  live_.is_finished.publish(true);
  answer();
  threads_.reset();

  const Ending ending = live_.ending.get();
  const bool goes_on =
      ending == Ending::exec || ending == Ending::stopped || live_.has_problem.get();
  // It may have been killed, or crash after its last write.
  const std::optional<format::Exit> exit =
      has_file_ && !goes_on ? handle_.await_exit() : std::nullopt;
  if (exit && (ending == Ending::unknown || exit->ending == Ending::signal)) {
    format::append_exit(fs::path(text_in(live_.file)), *exit);
  }
  for (auto pause = std::chrono::microseconds(200);
       !mapping_->is_stand_in() && is_running() && commons_.board.stage != format::Board::kClosed;
       pause = std::min<std::chrono::microseconds>(2 * pause, std::chrono::milliseconds(100))) {
    std::this_thread::sleep_for(pause);
  }
}

void Subject::run() {
  try {
    begin();
    if (!is_finished_) watch_until_end();
  } catch (const std::exception& problem) {
    give_up(problem);
  }
  release();
  // The host may destroy this at once.
  format::Board& board = commons_.board;
  is_over_ = true;
  format::ring(board.bell);
}

Subject::~Subject() {
  const int64_t booked_bytes = !mapping_ || mapping_->is_stand_in() ? 0 : live_.booked_bytes.load();
  mapping_.reset();
  commons_.board.used_bytes -= booked_bytes;
}

}  // namespace lagline::observer

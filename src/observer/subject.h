// One process under observation. It has a thread of the observer to itself, which sleeps nearly all
// the time, looks at its cells and witnesses ten times a second, and appends to its file once a
// second. So a file system that hangs, or a long trace, holds up no other process.
#pragma once

#include <functional>
#include <mutex>

#include "observer/gpu_watch.h"
#include "observer/process_handle.h"
#include "observer/pulse_taker.h"
#include "observer/seating.h"
#include "observer/slice_pace.h"
#include "observer/slicer.h"
#include "observer/thread_watch.h"

namespace lagline::observer {

/// What all subjects of a host share.
struct Commons {
  format::Board& board;
  StealWitness steal;
  CompetitorWitness competitors;
  Seating seating;
  FrameTables frame_tables;
  SideWork side_work{format::text_in(board.destination.folder)};
  /// A run's folder that does not exist may be made from this time on.
  std::atomic<int64_t> folder_due_ns = 0;
  /// The observer was sent SIGTERM, as a scheduler sends it to all of a job.
  std::atomic<bool> is_told_to_end = false;
  /// Takes in what the board and the mappings say, ahead of the host's next round.
  std::function<void()> find_processes;
  /// Runs when a process's file is whole, before the process hears of that.
  std::function<void(bool was_substantial)> on_finished;
};

class Subject {
 public:
  /// `limitation` says why a stand-in's process counts no calls, if that is not its own doing.
  Subject(Commons& commons, std::unique_ptr<format::LiveMapping> mapping,
          std::string limitation = {});

  /// Gives the mapping's memory back to the job.
  ~Subject();
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  /// In place of run(): the mapping stays for another.
  void leave_mapping() { mapping_.reset(); }

  /// Watches the process to its end, on the calling thread.
  void run();

  // ---- For other threads ----
  int32_t pid() const { return pid_; }
  bool is_stand_in() const { return is_stand_in_; }
  /// Its file is whole; and nothing more will be done for it.
  bool is_finished() const { return is_finished_; }
  bool is_over() const { return is_over_; }
  /// Whether the process still counts in its mapping or, for a stand-in, is the same program.
  bool is_running() const;
  const format::Launcher& launcher() const { return launcher_; }
  void wake() { format::ring(live_.bell); }
  /// Whether this is a stand-in for that very process.
  bool may_continue_in(const format::LiveProcess& process) const;
  /// For a stand-in: its process has begun a mapping of its own, or is exiting.
  void hand_over(std::unique_ptr<format::LiveMapping> mapping);
  void expect_exit(int32_t code);

 private:
  void begin();
  void watch_until_end();
  void rest(uint32_t bell, int64_t until_ns);
  void take_over_mapping();
  bool stop_standing_in();
  void look(bool is_running, bool is_last);
  void look_at_status();
  void note_denormals();
  void note_lateness(bool is_running);
  bool deserves_file() const;
  bool folder_is_due() const;
  bool trace_is_filling() const;
  void note_what_others_lack();
  void add_totals(bool is_last);
  void write(const std::optional<format::End>& end = {});
  void append(std::span<const uint8_t> blocks);
  void finish(bool is_running);
  void give_up(const std::exception& problem);
  void release();
  void answer() { format::ring(live_.answers); }

  Commons& commons_;
  std::unique_ptr<format::LiveMapping> mapping_;
  format::Live& live_;
  const int32_t pid_;
  const format::Launcher launcher_;
  std::string limitation_;
  ProcessHandle handle_;
  ProcessClock clock_;
  std::optional<format::Scribe> scribe_;
  std::optional<Slicer> slicer_;
  SlicePace slice_pace_;
  std::optional<Sampler> sampler_;
  /// Absent if the process cannot be looked at.
  std::optional<ThreadWatch> threads_;
  ProcessCounters counters_;
  GpuWatch gpus_;
  PulseTaker pulses_{commons_.side_work};

  bool has_file_ = false;
  bool told_of_jobs_memory_ = false;
  bool told_of_short_processes_ = false;
  Time told_denormals_ = 0;
  uint64_t file_bytes_ = 0;
  uint64_t looks_ = 0;
  int64_t last_look_ns_ = 0;
  int64_t cpu_ns_ = 0;
  int64_t rss_bytes_ = 0;

  /// Guards `mapping_`'s change from a stand-in, and `successor_`.
  mutable std::mutex mutex_;
  std::unique_ptr<format::LiveMapping> successor_;
  std::atomic<bool> is_stand_in_;
  std::atomic<bool> is_finished_ = false;
  std::atomic<bool> is_over_ = false;
};

}  // namespace lagline::observer

// The state of this process's recording, private to the recorder. All of it starts as zeroes.
#pragma once

#include <atomic>

#include "format/live.h"
#include "recorder/calls.h"
#include "recorder/id_index.h"
#include "recorder/lock.h"

namespace lagline::recorder {

/// Labels get this many names; the rest are for the probes' own functions.
inline constexpr uint32_t kMaxLabels = 4096;
inline constexpr uint32_t kMaxNames = kMaxLabels + 1536;
using format::kMaxModules;

/// What ids stand for. Entries are added under `lock` and never change.
struct Tables {
  struct Site {
    uint32_t name;
    format::List<format::Frame, format::kMaxFrames> path;
  };
  struct Region {
    const Name* name;
    uint32_t parent;
    uint32_t end_site;
  };

  Lock lock;
  uint32_t name_count;
  uint32_t module_count;
  uint32_t site_count;
  uint32_t region_count;
  IdIndex<14> name_index;
  IdIndex<15> site_index;
  IdIndex<15> region_index;
  IdIndex<16> cell_index;
  const Name* names[kMaxNames + 1];
  uint64_t module_hashes[kMaxModules + 1];
  Site sites[format::kMaxSites];
  Region regions[format::kMaxRegions];
};

/// Times in ticks that the threads compare against.
struct Thresholds {
  /// A power of two, so that all threads of a host probe at the same multiples of it.
  Time probe_period;
  /// A gap between two polls that is no longer than this holds no real work.
  Time tight_gap;
  /// How long a run of untimed polls should take.
  Time poll_run;
  Time chore_period;
};

struct Recording {
  /// False once recording has stopped, and in the child of a fork that ran no handlers.
  std::atomic<bool> active;
  std::atomic<bool> paused;
  std::atomic<bool> traced;
  bool probes_speed;
  int32_t pid;
  format::Live* live;
  format::Board* board;
  Thresholds thresholds;

  /// The first thread to make a call after this time does what is due ten times a second.
  std::atomic<Time> next_chores;
  std::atomic<uint32_t> chores_done;
  /// How many more transfers may be sampled before then, and how many it was last time.
  std::atomic<int32_t> transfer_allowance;
  std::atomic<int32_t> allowance_given;
  std::atomic<Time> last_refill;
  /// One more than the count of answers at which somebody gave up waiting for the observer.
  std::atomic<uint32_t> stalled_at;

  std::atomic<void (*)()> finish_hooks[8];
  std::atomic<void (*)()> immediate_exit_hook;
  std::atomic<void (*)()> interval_hooks[4];
  std::atomic<void (*)(bool)> pause_hooks[4];
  Lock queue_lock;
  Lock threads_lock;
  Lock notes_lock;
  uint32_t note_count;
  uint64_t note_hashes[48];
  /// By number. Null for a thread that has made no call.
  std::atomic<Thread*> threads[format::kMaxThreads];
  Tables tables;
};

/// Puts a value into the first free entry, unless it is there.
template <class T, size_t kCount>
void add_once(std::atomic<T> (&entries)[kCount], T value) {
  for (std::atomic<T>& entry : entries) {
    T expected{};
    if (entry.compare_exchange_strong(expected, value) || expected == value) return;
  }
}

/// Any program reads files and waits for threads; such calls do not show one that is worth a file.
constexpr bool is_everyday(Domain domain) {
  return domain == Domain::io || domain == Domain::thread;
}

/// Null unless recording has started and is still going on.
Recording* active_recording();
/// The same, but starts it first if need be.
Recording* started_recording();
/// Says that the process is worth a file.
void keep_recording(Recording& recording);

void run_interval_hooks(Recording& recording);

/// Lets more transfers be sampled, and steers how many are chosen.
void refill_transfer_allowance(Recording& recording);

/// Makes every thread's next call take the slow path.
void call_attention(Recording& recording);

/// The site for a name with no path.
uint32_t pathless_site(Recording& recording, const Name& name);
uint32_t site_id(Recording& recording, const Tables::Site& site);
const Name& other_name(Domain domain, Role role);
void forget_label_lock_after_fork();

}  // namespace lagline::recorder

// A job to simulate, and what befalls it.
#pragma once

#include <string>
#include <vector>

namespace lagline::simulator {

/// Something that slows some ranks between two seconds of the run.
struct Fault {
  enum Kind {
    // The strength is the share of the time that is taken.
    hog,
    steal,
    throttle,
    sleep,
    paging,
    // The strength is how much longer things take: 0.3 for 30%.
    slow_core,
    page_faults,
    work,   ///< With no sign of it.
    bytes,  ///< Work, with messages that grow as much.
    link,   ///< Transfers to and from the ranks.
    disk,
    memory,    ///< Stalls and cache misses.
    clock,     ///< A lower clock, which the speed probe misses.
    sibling,   ///< More cycles for the same instructions, which the speed probe misses.
    intruder,  ///< A function that is no part of the work.
    slow_gpu,  ///< With no sign of it.
  };

  Kind kind = hog;
  int first_rank = 0;
  int last_rank = 0;
  double start_s = 0;
  double end_s = 0;
  double strength = 0;
};

struct Job {
  enum Pattern {
    halo,        ///< Each rank exchanges with the ranks next to it.
    collective,  ///< An allreduce after each step.
    pipeline,    ///< Each rank hands its result to the next.
    workers,     ///< Rank 0 hands out tasks to whoever is free.
    apart,       ///< No rank waits for another until the end.
    silent,      ///< No call at all.
    stages,      ///< Batches go through the ranks, which all meet after every eighth.
  };

  Pattern pattern = halo;
  int ranks = 4;
  int ranks_per_host = 1;
  /// Each rank's threads, which meet before and after each step's work. Faults befall one of them.
  int threads = 1;
  int faulty_thread = 0;
  /// Thread 1 has this share more work, on `uneven_rank` (-1: all).
  double uneven_threads = 0;
  int uneven_rank = -1;
  /// Before each step, a rank's first thread works alone for this long.
  double lone_thread_s = 0;
  /// Each step's work is a kernel on the rank's GPU.
  bool gpu = false;
  /// The length of the run when nothing disturbs it, and of one step's work.
  double seconds = 10;
  double step_s = 0.005;
  /// Each step's work varies by up to this share.
  double jitter = 0.02;
  int seed = 1;
  /// Further call sites, among which each step's work is shared.
  int phases = 0;
  /// A slice has only this many rows of single cells, as when many threads share its bytes.
  int rows = 1 << 20;
  /// Further call sites that are passed once, at the start.
  int setup_sites = 0;
  /// Further sampled addresses, in functions of 16 each, among which the work is shared.
  int spots = 0;
  /// Every so many steps: work that is ten times as long on `heavy_rank` (-1: all), and a write.
  int heavy_every = 0;
  int heavy_rank = -1;
  int write_every = 0;
  /// In this share of the steps, one thread has `stall_s` more work. With `stalls_sleep` it sleeps.
  double stall_share = 0;
  double stall_s = 0.04;
  bool stalls_sleep = false;
  /// In each step the next rank has this share more work.
  double rotating = 0;
  /// After each step, rank 0 works for this long and broadcasts.
  double serial_s = 0;
  /// Rank 1 works for this long before its first step, and before MPI_Init.
  double late_s = 0;
  double before_init_s = 0;
  /// The last step's work is this much longer than the first's.
  double growth = 0;
  /// All ranks' work swings alike from step to step, by up to this many octaves.
  double swing = 0;
  /// How much of a slow core's slowdown the speed probe feels.
  double probe_share = 1;
  /// Each host's clock is this much ahead of the one before, and runs faster by this share.
  double skew_s = 0;
  double drift = 0;
  /// If given, each step's work lies in a region of this name.
  std::string label;
  bool trace = false;
  /// Whether context switches are timed, and whether there are witnesses at all.
  bool exact = true;
  bool witnesses = true;
  bool snapshots = true;
  /// Whether transfers are sampled, and whether a halo's sends complete as they are posted once
  /// the first step has made the connections.
  bool transfers = true;
  bool eager = false;
  /// Whether stacks are sampled, whether the CPU counts, and whether it counts stalls.
  bool samples = false;
  bool pmu = false;
  bool stalls = true;
  /// Whether the pages of its faults stay resident.
  bool keeps_pages = false;
  /// This rank stops making calls after half the steps, and the job is killed 3 s later.
  int hung_rank = -1;
  /// The ranks say for how long they have stood then, which those of an old run do not.
  int pulses = 0;
  /// This rank is not recorded.
  int missing_rank = -1;
  /// Only the ranks that leave `part` when divided by `parts` are, so that several can share the
  /// work.
  int part = 0;
  int parts = 1;
  /// When the job begins within its run, and the launcher's name for it.
  double start_s = 0;
  std::string step_name = "step";
  std::vector<Fault> faults;
};

/// Reads words such as "ranks=8", "pattern=pipeline" and "hog=1-2:3.0:5.0:0.5" (ranks, start, end,
/// strength). "noise=RANK:PERIOD:LENGTH" makes a hog that recurs. Throws std::invalid_argument.
Job parse_job(const std::vector<std::string>& words);

}  // namespace lagline::simulator

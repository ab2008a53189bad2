// Why the run was slow: plain values. Times are seconds from the run's start.
#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <string_view>

#include "analysis/model/profile.h"

namespace lagline::analysis {

enum class Cause : uint8_t {
  preempted,
  blocked,
  page_faults,
  slow_core,
  memory,
  io,
  network,
  gpu_shared,
  gpu_throttled,
  denormals,
  gc,
  gil,
  lock,
  compile,
  more_work,
  unexplained,
};
inline constexpr size_t kCauses = 16;
inline constexpr std::string_view kCauseNames[kCauses] = {
    "preempted", "blocked",    "page-faults",   "slow-core",  "memory", "io",
    "network",   "gpu-shared", "gpu-throttled", "denormals",  "gc",     "gil",
    "lock",      "compile",    "more-work",     "unexplained"};

constexpr std::string_view name_of(Cause cause) { return kCauseNames[static_cast<size_t>(cause)]; }

template <class T>
struct ByCause : std::array<T, kCauses> {
  T& of(Cause cause) { return (*this)[static_cast<size_t>(cause)]; }
  T of(Cause cause) const { return (*this)[static_cast<size_t>(cause)]; }
};

/// Beyond this share of the run, something holds all along: it has raised the baselines with it.
inline constexpr double kAllAlongExtent = 0.7;

/// One of `Result::threads`.
struct ThreadName {
  int rank = 0;
  uint32_t thread = 0;
  int tid = 0;
  std::string name;
};

/// A stretch of time in which some ranks held up the job.
struct Incident {
  double start_s = 0;
  double end_s = 0;
  int step = 0;
  /// The culprits, and the ranks that only waited.
  std::vector<int> ranks;
  std::vector<int> victims;
  /// The culprits' hosts, and whether all ranks on them, and more than one, slowed together.
  std::vector<std::string> hosts;
  bool whole_hosts = false;
  /// The parts of the culprits that were slow, such as "thread 2" or "GPU 0". Empty for a rank's
  /// only thread.
  std::vector<std::string> lanes;
  /// The culprits' slow threads, and those that waited for them within the slowest one's rank.
  std::vector<ThreadName> threads;
  std::vector<ThreadName> victim_threads;
  Cause cause = Cause::unexplained;
  /// Of the job's wall time.
  double lost_s = 0;
  /// What the slowest culprit lost itself, before slack.
  double excess_s = 0;
  /// Adds up to `lost_s`.
  ByCause<double> breakdown = {};
  Where where;
  /// Clauses for a reader.
  std::vector<std::string> evidence;
  std::string advice;
  /// The gain if the culprits' code took no time at all meanwhile. Never less than `lost_s`.
  double at_most_s = 0;
};

/// A stretch of one rank's time.
struct Moment {
  int rank = 0;
  double start_s = 0;
  double end_s = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0
  auto operator<=>(const Moment&) const = default;
};

/// What the program or its set-up wastes, mostly all along.
struct Finding {
  /// Such as "imbalance" or "periodic-noise".
  std::string kind;
  std::vector<int> ranks;
  double lost_s = 0;
  Where where;
  std::string evidence;
  std::string advice;
  std::optional<double> period_s;
  /// The gain if these ranks spent no time at all in this code. Never less than `lost_s`.
  double at_most_s = 0;
  /// Absent if it holds all along.
  std::optional<double> start_s;
  std::optional<double> end_s;
  int step = 0;
  /// If it is about the threads within ranks: their numbers, on the rank that loses most.
  std::vector<int> threads;
  /// Not the same ones of `ranks` or `threads` each time.
  bool is_in_turn = false;
  /// Its ranks are late because their GPUs are.
  bool is_of_device = false;
  /// It is about ranks that wait for each other over NCCL or Gloo.
  bool is_of_rounds = false;
  /// If its gain is that of taking stalls out: what sharing them evenly gains.
  std::optional<double> shared_s;
  /// Sorted: the fragments that held the job up, if those are a small part of their code's time.
  std::vector<Moment> moments;
};

/// One rank in one time bin. What was not measured there is NaN.
struct HeatCell {
  /// The time that its work takes when quiet, over the time that it took: 1 is normal.
  float speed;
  float gpu_speed;
  /// Shares of the bin.
  float wait;
  float off_core;
  float gpu_idle = NAN;
};

struct HeatMap {
  double bin_s = 0;
  size_t bins = 0;
  /// A row for each of `Result::ranks`, in that order. Bin 0 begins at second 0.
  std::vector<HeatCell> cells;

  const HeatCell& at(size_t row, size_t bin) const { return cells[row * bins + bin]; }
};

/// One rank's time in calls that complete messages or collectives, from a trace.
struct WaitState {
  int rank = 0;
  double transfer_s = 0;
  double late_sender_s = 0;
  double late_receiver_s = 0;
  double collective_wait_s = 0;
};

/// The code on one rank at which chains of waiting began.
struct WaitChain {
  int rank = 0;
  Where where;
  /// The call that this rank reached late, as an index into `Result::sites`.
  std::optional<size_t> site;
  /// Summed over the ranks that waited: for this rank itself, and for one that it had delayed.
  double direct_s = 0;
  double indirect_s = 0;
  std::vector<int> victims;
  /// The most ranks that one delay passed through.
  int length = 0;
};

struct WaitAnalysis {
  std::vector<WaitState> states;
  /// Largest first.
  std::vector<WaitChain> chains;
  /// Transfers whose other side is in no trace. Their time counts as transfer.
  uint64_t unmatched = 0;
};

}  // namespace lagline::analysis

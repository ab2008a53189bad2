// What one thread did when: its time in each piece of code, and where it stood at the ticks.
#pragma once

#include <unordered_map>

#include "analysis/base/axis.h"
#include "analysis/reduce/classes.h"

namespace lagline::analysis {

inline constexpr double kTickS = format::kTickNs * kSecondsPerNs;

/// The gaps, or the calls, of one cell.
struct Code {
  /// A key from `Places`.
  uint64_t place = 0;
  Awaits awaits = Awaits::nobody;
  /// What one fragment takes on a good day, and by how much that varies. 0 if too few were seen.
  float usual_s = 0;
  float scatter_s = 0;
};

struct StepKind {
  Code gap;
  Code call;
  /// Whom the call may wait for: a rank, or else the members of `group`, which is 0 for all.
  int32_t peer = format::kNoPeer;
  uint32_t group = 0;
  bool is_collective = false;
  /// An empty poll, whose end is not the end of the waiting.
  bool polls = false;
  /// Once all have come, the rest of the call is I/O.
  bool is_io = false;
};

/// A step in which the thread stood at one or more ticks.
struct Snapshot {
  double end_s = 0;
  float gap_s = 0;
  float call_s = 0;
  float gap_preempted_s = 0;
  float call_preempted_s = 0;
  float gap_blocked_s = 0;
  /// The last of its ticks.
  uint32_t tick = 0;
  /// An index into `Itinerary::kinds`.
  uint16_t kind = 0;
  /// Around it, only ticks that are multiples of two to this power were heeded.
  uint8_t sparseness = 0;
  /// At `tick`.
  bool in_call = false;

  double called_s() const { return end_s - call_s; }
  double start_s() const { return called_s() - gap_s; }
  /// A short step holds a tick only by chance, and then stands for those that held none.
  double stands_for() const;
};

struct Spent {
  /// Without the time for which the thread was preempted.
  float time_s = 0;
  float count = 0;
};

/// Exact sums. Place 0 stands for all the code that took too little time to be listed.
struct CodeTime {
  uint64_t place = 0;
  Awaits awaits = Awaits::nobody;
  float preempted_s = 0;
  std::vector<Spent> windows;
};

struct Itinerary {
  /// From the end of MPI_Init to the start of MPI_Finalize, or else from its first call to its
  /// last.
  double from_s = 0;
  double until_s = 0;
  /// When it called MPI_Init.
  std::optional<double> arrival_s;

  /// `CodeTime::windows` begin at second `first_window * window_s`.
  double window_s = 0;
  size_t first_window = 0;
  std::vector<CodeTime> codes;

  /// The second of tick 0, which is the same in all processes of a run.
  double tick_origin_s = 0;
  std::vector<StepKind> kinds;
  /// In time order.
  std::vector<Snapshot> snapshots;
  /// Sorted: the ranks that it exchanges messages with, and the groups of its collectives.
  std::vector<int32_t> partners;
  std::vector<uint32_t> groups;
  /// It is of an OpenMP team, or waits at barriers for other threads.
  bool meets_threads = false;

  double second_of(uint32_t tick) const { return tick_origin_s + tick * kTickS; }
};

/// What one process may keep.
struct ItineraryRoom {
  size_t snapshots = 0;
  size_t windows = 0;
  size_t codes = 0;

  Axis windows_for(double start_s, double end_s) const;
};

/// The second of tick 0.
double tick_origin_s(int64_t run_start_unix_ns);
/// Sets the kinds' usual durations from the snapshots. `counts` are the exact ones, by kind.
void describe_kinds(Itinerary& itinerary, const std::vector<double>& counts);

/// Makes the itineraries of one process's threads.
class ItineraryReader {
 public:
  ItineraryReader(const format::Catalog& catalog, RunClock clock, int64_t run_start_unix_ns,
                  ItineraryRoom room);

  void read(const format::Snapshots& record);
  /// Once the classes are settled: prepares for the slices of a thread that lived so long.
  void begin(uint32_t thread, double start_s, double end_s, const Classes& classes);
  void add(const Slice& slice, const std::vector<Part>& parts, const Classes& classes);
  Itinerary take(uint32_t thread, const Classes& classes);

 private:
  struct Draft {
    /// Until `take`, a snapshot's kind is its cell.
    Itinerary itinerary;
    /// By class: an index into the itinerary's codes.
    std::unordered_map<uint32_t, size_t> rows;
    uint64_t setup_calls = 0;
    double setup_calls_seen = 0;
  };

  bool is_wanted(const Snapshot& snapshot) const;
  void thin();
  void list_partners(uint32_t thread, Itinerary& itinerary) const;

  const format::Catalog& catalog_;
  RunClock clock_;
  double tick_origin_s_;
  ItineraryRoom room_;
  uint8_t sparseness_ = 0;
  size_t kept_ = 0;
  std::map<uint32_t, Draft> drafts_;
};

}  // namespace lagline::analysis

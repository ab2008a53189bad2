// One thread of a simulated rank: its clock, the faults that act on it, and the records that it
// leaves.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "format/file_writer.h"
#include "format/symbol_table.h"
#include "simulator/gpu.h"
#include "simulator/job.h"

namespace lagline::simulator {

inline constexpr int64_t kStartUnixNs = 1'700'000'000'000'000'000;
inline constexpr uint32_t kWorld = 1;

/// The simulated program's call sites. Those of its phases follow the last.
enum CallSite : uint32_t {
  kInit = 1,
  kFinalize,
  kIsend,
  kWaitall,
  kAllreduce,
  kSend,
  kRecv,
  kWrite,
  kRegion,
  kMasterSend,
  kMasterRecv,
  kBcast,
  kFork,
  kJoin,
  kSynchronize,
  kKernel,
  kFirstPhase,
};

/// The names of the program's code: site N is called at line 10 * N of solver.c, in `advance`.
format::SymbolTable program_symbols(const Job& job);

struct CallFacts {
  format::CellKind kind = format::CellKind::call;
  int peer = format::kNoPeer;
  uint64_t bytes = 0;
  std::span<const format::Envelope> transfers = {};
};

class Rank {
 public:
  /// With an empty folder it keeps time and writes nothing.
  Rank(const Job& job, int rank, const std::filesystem::path& folder);
  /// A further thread of a rank.
  Rank(const Rank& first, uint32_t thread);

  /// Seconds from the run's start.
  double now() const { return now_s_; }
  format::Time instant(double time_s) const;
  /// The summed strength of the faults of a kind that act at a time.
  double strength(Fault::Kind kind, double time_s) const;

  /// Does work that takes `work_s` when quiet.
  void compute(double work_s);
  void sleep(double time_s);
  /// Has its GPU do that work, and waits for it.
  void run_kernel(double work_s);
  /// Makes a call that begins now.
  void call(uint32_t site, double end_s, const CallFacts& facts = {});
  /// Ends the process normally, or by SIGKILL in the call at `open_site` (0: in none).
  void exit();
  void kill(double time_s, uint32_t open_site, const std::vector<int>& awaited);

 private:
  /// What the threads of a rank share.
  struct Output {
    std::filesystem::path file;
    format::FileWriter writer;
    uint32_t cells = 0;
  };

  struct CellState {
    uint32_t id = 0;
    format::Sums total;
    format::Sums sliced;
    std::array<std::pair<float, float>, format::kSamplesPerRow> recent;
  };

  /// A stretch of computation in which no fault begins or ends.
  struct Stretch {
    double start_s = 0;
    double end_s = 0;
    /// Seconds of quiet work in each second.
    double rate = 0;
    uint32_t last_site = 0;
  };

  Rank(const Job& job, int rank, uint32_t thread, std::shared_ptr<Output> output);

  int64_t unix_offset_ns() const;
  void write_definitions();
  void write_thread();
  CellState& cell_for(uint32_t site, const CallFacts& facts);
  double taken_s(Fault::Kind kind, double start_s, double end_s) const;
  void look_until(double time_s);
  void take_snapshot(uint32_t cell, const format::Sums& step);
  void write_snapshots();
  void write_slice();
  void write_witness(double start_s, double end_s);
  /// The quiet work between two seconds; with a kind, times the strength of those faults.
  double work_s(double start_s, double end_s, std::optional<Fault::Kind> kind = {}) const;
  void add_counts(format::Witness& witness, double start_s, double end_s) const;
  void write_samples(double start_s, double end_s);
  void flush(double time_s);

  const Job& job_;
  int rank_;
  uint32_t thread_;
  std::shared_ptr<Output> output_;
  const std::filesystem::path& file_ = output_->file;
  format::FileWriter& writer_ = output_->writer;
  std::vector<Fault> faults_;
  Gpu gpu_;
  double now_s_;
  double last_end_s_;
  double slice_start_s_;
  double last_look_s_;
  double next_look_s_;
  int looks_ = 0;
  uint32_t last_site_ = 0;
  uint32_t region_ = 0;
  double gap_blocked_s_ = 0;
  int64_t rss_bytes_ = 0;
  double gap_instructions_ = 0;
  /// Since the last look.
  std::deque<Stretch> stretches_;
  std::map<std::array<uint32_t, 6>, size_t> cell_indices_;
  std::vector<CellState> cells_;
  format::Snapshots snapshots_;
  /// Of the last snapshot, in Unix time.
  int64_t last_tick_ = 0;
  int64_t last_end_units_ = 0;
};

}  // namespace lagline::simulator

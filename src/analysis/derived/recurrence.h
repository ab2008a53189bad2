// The hosts and GPUs that slow run after run: what an operator needs in order to drain a node.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "analysis/derived/scaling.h"

namespace lagline::analysis {

/// A host, or one of its GPUs.
struct Machine {
  std::string host;
  /// For a GPU: its UUID, or else its number. Numbers change with CUDA_VISIBLE_DEVICES.
  std::string gpu;

  bool operator<(const Machine& other) const {
    return std::tie(host, gpu) < std::tie(other.host, other.gpu);
  }
};

struct CauseTally {
  /// An incident's cause or a finding's kind.
  std::string cause;
  size_t runs = 0;
  double lost_s = 0;
};

struct Offender {
  Machine machine;
  /// The model of a GPU.
  std::string model;
  size_t runs_used = 0;
  /// Those that it slowed, as indices into `Recurrence::runs`, and the one that lost most.
  std::vector<size_t> runs;
  size_t worst_run = 0;
  /// Of the jobs' wall time. Machines that share an incident share its loss.
  double lost_s = 0;
  /// Largest loss first.
  std::vector<CauseTally> causes;
};

struct RunDigest {
  std::string folder;
  std::string program;
  double start_unix_s = 0;
  double wall_s = 0;
  bool complete = false;
  size_t ranks = 0;
  size_t hosts = 0;
  /// To causes that are witnessed against a machine.
  double lost_s = 0;
};

struct SkippedRun {
  std::string folder;
  std::string reason;
};

/// Each list of offenders has the worst first.
struct Recurrence {
  std::vector<RunDigest> runs;
  std::vector<SkippedRun> skipped;
  std::vector<ScalingStudy> scaling;
  size_t hosts = 0;
  size_t gpus = 0;
  double wall_s = 0;
  double lost_s = 0;
  /// A witness blames them in several runs, or in just one.
  std::vector<Offender> culprits;
  std::vector<Offender> culprits_once;
  /// Slow in several runs, for causes that may be the program's as well.
  std::vector<Offender> suspects;
};

/// Keeps a few lines of each run, so any number can be added.
class RecurrenceTally {
 public:
  void add(const Result& result);
  void skip(SkippedRun run) { skipped_.push_back(std::move(run)); }
  Recurrence conclude() const;

 private:
  struct Charge {
    size_t run = 0;
    Machine machine;
    std::string cause;
    double lost_s = 0;
    bool witnessed = false;
    /// The ranks that were slow, on all machines.
    std::vector<int> ranks;
  };

  struct Use {
    size_t runs = 0;
    std::string model;
  };

  void charge(const std::set<Machine>& machines, Charge shared);
  void add_incident(const Result& result, const Incident& incident);
  void add_finding(const Result& result, const Finding& finding);
  std::vector<const Charge*> doubtful_charges() const;
  std::vector<Offender> offenders_of(const std::vector<const Charge*>& charges) const;

  std::vector<RunDigest> runs_;
  std::vector<SkippedRun> skipped_;
  std::map<Machine, Use> uses_;
  std::vector<Charge> charges_;
};

}  // namespace lagline::analysis

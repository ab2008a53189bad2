// The threads of one rank and of the processes that it started, and which of them held the others
// up. Without a launcher, all processes of the run are one family.
#pragma once

#include "analysis/base/axis.h"
#include "analysis/diagnose/waste.h"

namespace lagline::analysis {

/// A family is led by the first thread of each process whose parent is not in it. It is held up by
/// its leader while that works, and otherwise by those that the leader waits for.
class Family {
 public:
  Family(std::vector<SampledProcess> processes, double cores);

  struct Gain {
    /// Their weights add up to the gain.
    std::vector<Held> held;
    double unbounded_s = 0;
  };
  /// How much sooner it would have finished without the samples of this kind.
  Gain gain_without(uint8_t kind, bool needs_cores) const;

  std::span<const SampledProcess> processes() const { return processes_; }
  double cores() const { return cores_; }

 private:
  /// One thread in one window.
  struct Cell {
    /// All but `busy_s` are only of the time for which its GPU waited for the host.
    /// It did not wait for another; and the parts of that at work, and on a timer.
    float active_s = 0;
    float busy_s = 0;
    float timer_s = 0;
    float waiting_s = 0;
    float wasted_s = 0;
    /// Beside `active_s`, and within `busy_s`: it waited for a core.
    float queued_s = 0;
    /// How much of a second of its activity, and of its sleep, held the family up.
    float holds = 0;
    float sleep_holds = 0;
  };
  struct Member {
    bool leads = false;
    std::vector<Held> samples;
    std::vector<Cell> cells;
    /// Where it mostly sleeps on a timer, or 0.
    uint32_t sleeps_at = 0;

    double first_s() const { return samples.front().sample.time_s; }
    double last_s() const { return samples.back().sample.time_s; }
    /// On a core between calls, and no waste of this kind.
    double work_s(uint8_t kind, double from_s, double to_s) const;
  };

  void add_unwatched(const RankSamples& process);
  void add_members(const SampledProcess& process, bool leads);
  void fill_cells(Member& member) const;
  void add_queueing(Member& member) const;
  void weigh_sleep(size_t window);
  void weigh_activity(size_t window);
  double holding_s(const Member& member, const KeptSample& sample) const;
  Gain gain_by_work(uint8_t kind) const;
  Gain gain_by_cores(uint8_t kind, double least_s) const;
  double beyond_last_to_end_s(uint8_t kind) const;
  double leaders_waiting_s(double from_s, double to_s) const;

  std::vector<SampledProcess> processes_;
  double cores_;
  /// The share of the time for which its children that left no record are busy.
  double unseen_share_ = 0;
  Axis windows_;
  std::vector<Member> members_;
  /// By window: for how long threads that were not watched were busy.
  std::vector<double> unwatched_s_;
  /// By window: for how long any that does not lead was active.
  std::vector<double> others_span_s_;
  /// By window: the share of the leaders' waiting that the others' waste does not explain.
  std::vector<double> unexplained_shares_;
};

}  // namespace lagline::analysis

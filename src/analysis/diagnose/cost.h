// What a group of spells cost the job, and who waited for it.
#pragma once

#include "analysis/diagnose/hold_up.h"
#include "analysis/diagnose/teams.h"

namespace lagline::analysis {

/// Spells of one cause that came and went together, the largest first.
struct Episode {
  std::vector<Spell> spells;
  double lost_s = 0;

  const Spell& lead() const { return spells.front(); }
  std::vector<const Track*> tracks() const;
};

class Costs {
 public:
  explicit Costs(const Step& step);

  /// The progress that the job would have lost had nothing else been slow.
  double alone_s(const Episode& episode) const;
  /// Absent unless other threads of the lead's rank do the same job.
  std::optional<TeamEffect> team_effect(const Episode& episode) const;
  /// A second of the job is lost only once. Where episodes on different lanes overlap, it goes to
  /// the one that held the job up most.
  void share_overlaps(std::vector<Episode>& episodes) const;
  /// The lanes of other ranks that waited for a good part of the loss, the longest first.
  std::vector<Victim> victims(const Episode& episode) const;

 private:
  /// A lane's running sums, from the start of the run to each bin.
  struct Sums {
    float extra_wait_s = 0;
    float unknown_wait_s = 0;
    /// Waiting in bins of which a good part was unusual waiting.
    float standstill_s = 0;
    /// Excess outside waiting calls.
    float own_s = 0;
    float unmeasured_s = 0;
  };

  struct Running {
    const Track* track;
    std::vector<Sums> sums;
    /// Over the whole step: its work, and its waiting or having ended.
    double work_s = 0;
    double idle_s = 0;
    /// In a large job, a few ranks speak for all.
    bool is_asked = false;

    Sums between(size_t from_bin, size_t to_bin) const;
  };

  double waited_s(const Running& lane, const Spell& lead) const;
  double lost_by_lead_s(const Episode& episode) const;
  std::vector<float> felt_by_others_s(const Episode& episode, double delay_s,
                                      bool in_own_rank) const;
  HoldUp shared_out(const Spell& lead, double delay_s) const;
  double beyond_busiest_s(const Spell& lead) const;

  const Step& step_;
  std::vector<Running> lanes_;
  std::unordered_map<const Track*, size_t> indices_;
};

}  // namespace lagline::analysis

#include "analysis/reduce/causes/causes.h"

#include <fmt/format.h>

#include "analysis/base/wording.h"

namespace lagline::analysis {

extern const CauseRule kPreempted, kBlocked, kPageFaults, kSlowCore, kMemory, kSlowIo, kNetwork,
    kGpuShared, kGpuThrottled, kDenormals, kMoreWork, kUnexplained;

namespace {

/// In the order of `Cause`. No lane has `gc` to `compile`: samples name an incident so later.
constexpr std::array kRules = {&kPreempted,    &kBlocked,   &kPageFaults, &kSlowCore,
                               &kMemory,       &kSlowIo,    &kNetwork,    &kGpuShared,
                               &kGpuThrottled, &kDenormals, &kBlocked,    &kBlocked,
                               &kBlocked,      &kBlocked,   &kMoreWork,   &kUnexplained};
static_assert(kRules.size() == kCauses);

/// Returns what it moved.
float grant(const Claim& claim, Cause cause, Bin& bin) {
  const auto take = [](float& from_s, double wanted_s) {
    const auto taken_s = static_cast<float>(std::max(0.0, std::min<double>(from_s, wanted_s)));
    from_s -= taken_s;
    return taken_s;
  };
  const float sleep_s = take(bin.rare_sleep_s, claim.rare_sleep_s);
  const auto wait_s = static_cast<float>(std::max(0.0, claim.wait_s));
  bin.stalled_wait_s += wait_s;
  const float moved_s = take(bin.excess_s.of(Cause::unexplained), claim.unexplained_s) +
                        take(bin.excess_s.of(Cause::blocked), claim.blocked_s) +
                        take(bin.work_s, claim.work_s + sleep_s) + wait_s;
  bin.excess_s.of(cause) += moved_s;
  return moved_s;
}

void add_remark(Lane& lane, size_t bin, Cause cause, std::string_view text) {
  constexpr size_t kMostRemarks = 512;
  const double start_s = lane.axis().start_s(bin);
  Remark* last = lane.remarks.empty() ? nullptr : &lane.remarks.back();
  if (last != nullptr && last->text == text && start_s <= last->end_s + 1) {
    last->end_s = start_s + lane.bin_s;
  } else if (lane.remarks.size() < kMostRemarks) {
    lane.remarks.push_back({start_s, start_s + lane.bin_s, cause, std::string(text)});
  }
}

void hear(const CauseWitness& witness, Cause cause, Track& track, const std::vector<Look>& looks) {
  constexpr double kRemarkableShare = 0.03;
  const Testimony testimony = witness.hear(track, looks);
  if (testimony.event_s > 0) track.event_s[cause] = testimony.event_s;
  for (size_t bin = 0; bin < testimony.claims.size(); ++bin) {
    const float moved_s = grant(testimony.claims[bin], cause, track.lane.bins[bin]);
    if (!testimony.remark.empty() && moved_s >= kRemarkableShare * track.lane.bin_s) {
      add_remark(track.lane, bin, cause, testimony.remark);
    }
  }
}

}  // namespace

const CauseRule& rule_of(Cause cause) { return *kRules[static_cast<size_t>(cause)]; }

std::string Seen::longer_text() const {
  return fmt::format("the same work took {} longer", percent_text(ratio(total_s, work_s)));
}

void hear_witnesses(Track& track, const std::vector<Look>& looks) {
  using Turn = CauseWitness::Turn;
  for (const Turn turn :
       {Turn::direct, Turn::probed, Turn::counted, Turn::inferred, Turn::left_over}) {
    for (size_t cause = 0; cause < kCauses; ++cause) {
      for (const CauseWitness& witness : kRules[cause]->witnesses) {
        if (witness.hear != nullptr && witness.turn == turn)
          hear(witness, Cause(cause), track, looks);
      }
    }
  }
}

}  // namespace lagline::analysis

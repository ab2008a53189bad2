#include "analysis/diagnose/reckoning.h"

#include "analysis/diagnose/peers.h"
#include "analysis/diagnose/rare_code.h"
#include "analysis/diagnose/transfer_time.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

using SpellsByTrack = std::unordered_map<const Track*, std::vector<const Spell*>>;

/// One lane in one bin.
struct BinLoss {
  /// Its work with all excess, and what was taken of that. Preemption is in neither.
  double own_s = 0;
  double taken_s = 0;
  double preempted_s = 0;
  bool is_claimed = false;

  double lost_s() const { return taken_s + preempted_s; }
};

/// What the witnesses put down to the core is never the code's doing, incident or not.
BinLoss loss_in(const Track& track, size_t index, double quiet_probe_ns,
                const std::vector<const Spell*>& spells) {
  const Bin& bin = track.lane.at(index);
  BinLoss loss{.own_s = bin.work_s, .preempted_s = bin.excess_s.of(Cause::preempted)};
  ByCause<bool> counts = {};
  counts.of(Cause::slow_core) = counts.of(Cause::memory) = true;
  for (const Spell* spell : spells) {
    if (index < spell->from_bin || index >= spell->to_bin) continue;
    loss.is_claimed = true;
    for (size_t cause = 0; cause < kCauses; ++cause) counts[cause] |= spell->excess_s[cause] > 0;
  }
  // The bins do not know what was taken for more work afterwards.
  counts.of(Cause::unexplained) |= counts.of(Cause::more_work);
  const double slowdown = std::max(1.0, core_slowdown(bin, quiet_probe_ns, track.sensitivity));
  loss.taken_s = bin.unmeasured_s() * (1 - 1 / slowdown);
  for (size_t cause = 0; cause < kCauses; ++cause) {
    // These two are no part of a fragment's time on its core.
    if (Cause(cause) == Cause::preempted || Cause(cause) == Cause::network) continue;
    loss.own_s += bin.excess_s[cause];
    loss.taken_s += counts[cause] ? bin.excess_s[cause] : 0;
  }
  loss.taken_s += (loss.own_s - loss.taken_s) * ratio(bin.steal_s, bin.span_s);
  return loss;
}

/// The time in the code that passes a test.
std::vector<double> time_by_bin(const Itinerary& itinerary, const Lane& lane, const auto& counts) {
  std::vector<double> times_s(lane.bins.size());
  for (const CodeTime& code : itinerary.codes) {
    if (!counts(code.awaits)) continue;
    const Axis windows{itinerary.window_s, itinerary.first_window, code.windows.size()};
    for (size_t window = 0; window < windows.count; ++window) {
      lane.spread(
          windows.start_s(window), windows.start_s(window + 1),
          [&](size_t bin, double share) { times_s[bin] += share * code.windows[window].time_s; });
    }
  }
  return times_s;
}

/// What a helper loses beyond the worker's own loss, the worker waits out.
std::vector<Taken> taken_from(const Workers& workers, const Worker& worker, double quiet_probe_ns,
                              SpellsByTrack& spells) {
  const Track& track = *worker.track;
  const std::vector<double> waits_s = time_by_bin(track.itinerary, track.lane, [&](Awaits awaits) {
    return awaits != Awaits::nobody && !workers.is_waiting(awaits);
  });
  std::vector<Taken> taken;
  taken.reserve(waits_s.size());
  for (const double wait_s : waits_s) {
    const size_t index = track.lane.first_bin + taken.size();
    const BinLoss own = loss_in(track, index, quiet_probe_ns, spells[&track]);
    BinLoss most = own;
    for (const Track* helper : worker.helpers) {
      const BinLoss loss = loss_in(*helper, index, quiet_probe_ns, spells[helper]);
      if (loss.lost_s() > most.lost_s()) most = loss;
    }
    const double taken_s = own.taken_s + std::min(wait_s, most.lost_s() - own.lost_s());
    const double share = std::clamp(ratio(taken_s, own.own_s + wait_s), 0.0, 0.999);
    taken.push_back({static_cast<float>(share), own.is_claimed || most.is_claimed});
  }
  return taken;
}

/// Rounds hold their preemption. A host's loss counts only as far as its GPU was without work.
std::vector<Taken> taken_from_rounds(const Worker& worker, double quiet_probe_ns,
                                     SpellsByTrack& spells) {
  const Track& track = *worker.track;
  const std::vector<double> work_s = time_by_bin(
      worker.itinerary(), track.lane, [](Awaits awaits) { return awaits == Awaits::nobody; });
  std::vector<Taken> taken;
  taken.reserve(work_s.size());
  for (const double all_s : work_s) {
    const size_t index = track.lane.first_bin + taken.size();
    BinLoss host = loss_in(track, index, quiet_probe_ns, spells[&track]), gpu;
    for (const Track* helper : worker.helpers) {
      const BinLoss loss = loss_in(*helper, index, quiet_probe_ns, spells[helper]);
      if (helper->lane.kind == Lane::Kind::gpu && loss.own_s > gpu.own_s) gpu = loss;
      if (helper->lane.kind == Lane::Kind::thread && loss.lost_s() > host.lost_s()) host = loss;
    }
    const double lost_s =
        gpu.lost_s() + std::clamp(all_s - gpu.own_s, 0.0, std::max(0.0, host.lost_s()));
    taken.push_back({static_cast<float>(std::clamp(ratio(lost_s, all_s), 0.0, 0.999)),
                     host.is_claimed || gpu.is_claimed});
  }
  return taken;
}

Workers with_losses(Workers workers, const std::vector<Episode>& episodes) {
  SpellsByTrack spells;
  for (const Episode& episode : episodes) {
    for (const Spell& spell : episode.spells) spells[spell.track].push_back(&spell);
  }
  std::vector<const Track*> tracks;
  tracks.reserve(workers.all.size());
  for (const Worker& worker : workers.all) tracks.push_back(worker.track);
  const double quiet_probe_ns = usual_probe_ns(tracks);
  for (Worker& worker : workers.all) {
    worker.taken = workers.by_rounds ? taken_from_rounds(worker, quiet_probe_ns, spells)
                                     : taken_from(workers, worker, quiet_probe_ns, spells);
  }
  return workers;
}

}  // namespace

Reckoning::Reckoning(Workers group, const std::vector<Episode>& set_aside, double least_s)
    : workers(with_losses(std::move(group), set_aside)),
      even(workers),
      path(find_path(workers, even)),
      waiting(held_against_samples(charge_waiting(workers, even, path, least_s), workers, path,
                                   even.windows(), set_aside, least_s)) {}

}  // namespace lagline::analysis

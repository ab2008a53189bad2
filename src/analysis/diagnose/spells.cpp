#include "analysis/diagnose/spells.h"

#include <numeric>

#include "analysis/reduce/scan.h"

namespace lagline::analysis {
namespace {

Spell spell_of(Track& track, const Stretch& stretch) {
  Spell spell{&track,         stretch.cause,   stretch.from_bin,
              stretch.to_bin, stretch.start_s, stretch.end_s};
  spell.excess_s.of(stretch.cause) = stretch.excess_s;
  return spell;
}

/// What finer bins had shown takes the place of what the lane's own make of it.
void add_brief(Track& track, std::vector<Spell>& spells) {
  const Lane& lane = track.lane;
  for (Stretch brief : track.brief) {
    brief.from_bin = brief.start_s / lane.bin_s;
    brief.to_bin = static_cast<size_t>(brief.end_s / lane.bin_s) + 1;
    // It may have found another explanation since.
    if (lane.sum(brief.from_bin, brief.to_bin).excess_s.of(brief.cause) < brief.excess_s / 2)
      continue;
    const auto around = std::ranges::find_if(spells, [&](const Spell& spell) {
      return spell.cause == brief.cause && spell.from_bin * lane.bin_s < brief.end_s &&
             spell.to_bin * lane.bin_s > brief.start_s && spell.length_s() >= lane.bin_s / 2;
    });
    if (around == spells.end()) {
      spells.push_back(spell_of(track, brief));
    } else if (brief.excess_s >= around->total_s() / 2) {
      *around = spell_of(track, brief);
    }
  }
}

/// Excess that recurs at a steady period with no witness is the program's: a heavy step, or output.
void excuse_recurring(Lane& lane, Cause cause) {
  std::vector<Interval> series;
  for (size_t i = 0; i < lane.bins.size(); ++i) {
    series.push_back({i * lane.bin_s, (i + 1) * lane.bin_s, lane.bins[i].excess_s.of(cause)});
  }
  const std::optional<Pulses> pulses = find_pulses(series);
  if (!pulses) return;
  std::vector<float> rates;
  for (const Bin& bin : lane.bins) {
    if (bin.measured_s > 0) rates.push_back(bin.excess_s.of(cause) / bin.measured_s);
  }
  // The baseline holds a share of the pulses, so the steps between them lie below it.
  const double between = std::min(0.0, median(rates));
  const auto take_as_work = [&](Bin& bin, float excess_s) {
    bin.excess_s.of(cause) -= excess_s;
    bin.work_s += excess_s;
  };
  for (Bin& bin : lane.bins) take_as_work(bin, between * bin.measured_s);
  for (const size_t i : pulses->intervals)
    take_as_work(lane.bins[i], lane.bins[i].excess_s.of(cause));
}

/// Says where each spell lies within the lane's work.
void place_in_life(const Lane& lane, std::vector<Spell>& spells) {
  const Activity total = lane.total();
  const bool measured = total.measured_s > total.work_s / 2;
  double first_s = INFINITY;
  double last_s = 0;
  for (size_t bin = lane.first_bin; bin < lane.end_bin(); ++bin) {
    const Bin& activity = lane.at(bin);
    if ((measured ? activity.measured_s : activity.work_s) <= 0.01 * lane.bin_s) continue;
    first_s = std::min(first_s, bin * lane.bin_s);
    last_s = (bin + 1) * lane.bin_s;
  }
  const double margin_s = 2.5 * lane.bin_s;
  for (Spell& spell : spells) {
    spell.from_start = spell.start_s < first_s + margin_s;
    spell.to_end = spell.end_s > last_s - margin_s;
    spell.extent = ratio(spell.length_s(), last_s - first_s, 1);
  }
}

}  // namespace

double Spell::total_s() const { return std::accumulate(excess_s.begin(), excess_s.end(), 0.0); }

double overlap_of(const Spell& a, const Spell& b) {
  const double shared_s = std::min(a.end_s, b.end_s) - std::max(a.start_s, b.start_s);
  return std::max(0.0, ratio(shared_s, a.length_s() + b.length_s() - shared_s));
}

std::vector<Spell> find_spells(Track& track) {
  excuse_recurring(track.lane, Cause::unexplained);
  excuse_recurring(track.lane, Cause::blocked);
  excuse_recurring(track.lane, Cause::more_work);
  std::vector<Spell> spells;
  for (size_t cause = 0; cause < kCauses; ++cause) {
    for (const Stretch& found : scan_for(track.lane, Cause(cause)))
      spells.push_back(spell_of(track, found));
  }
  add_brief(track, spells);
  if (!spells.empty()) place_in_life(track.lane, spells);
  return spells;
}

}  // namespace lagline::analysis

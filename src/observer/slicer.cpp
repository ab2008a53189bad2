#include "observer/slicer.h"

#include <algorithm>
#include <cmath>

namespace lagline::observer {
namespace {

using format::CellKind;
using format::Sums;
using format::Time;

Time time_of(const Sums& sums) { return sums.gap + sums.call; }

format::Sample to_sample(float ratio) {
  if (!(ratio > 0)) return INT8_MIN;
  const long steps = std::lround(std::min(std::log2(ratio), 64.0F) * format::kSampleStepsPerOctave);
  return static_cast<format::Sample>(std::clamp<long>(steps, INT8_MIN, INT8_MAX));
}

}  // namespace

void Slicer::find_new_cells() {
  const uint32_t count = live_.cells_in_use();
  // A thread has its number before it has a cell.
  threads_.resize(std::max(threads_.size(), live_.threads_in_use().size()));
  for (uint32_t id = std::max<size_t>(seen_.size(), 1); id < count; ++id) {
    const uint32_t thread = live_.cells[id].key.unpack(id).thread;
    if (thread < threads_.size()) threads_[thread].cells.push_back(id);
  }
  seen_.resize(count);
}

format::Slice Slicer::collect_growth(uint32_t thread) {
  find_new_cells();
  growth_.clear();
  peers_.clear();
  Time length = 0;
  for (const uint32_t id : threads_[thread].cells) {
    const format::LiveCell& cell = live_.cells[id];
    const format::Cell key = cell.key.unpack(id);
    const Sums now = cell.sums();
    // A run of polls gets its time after its count.
    const bool late_time = key.kind == CellKind::empty_poll && now.call != seen_[id].call;
    if (now.count == seen_[id].count && !late_time) continue;
    const Sums growth = Sums(now).add(std::exchange(seen_[id], now), -1);
    if (format::is_step(key.kind)) {
      growth_.push_back({id, growth});
      length += time_of(growth);
    }
    if ((key.peer >= 0 || key.peer == format::kOtherPeers) && growth.call > 0 &&
        cell.role != format::Role::local) {
      peers_.push_back({key.peer, growth.call});
    }
  }
  // Steps leave no holes, so their sum is the slice's length, whenever exactly each was seen.
  Time& end = threads_[thread].end;
  if (end == 0) end = live_.threads[thread].first_begin.acquire();
  end += length;
  return {thread, end - length, end};
}

void Slicer::skip_to_present() {
  for (uint32_t thread = 0; thread < live_.threads_in_use().size(); ++thread)
    collect_growth(thread);
}

format::SliceRow Slicer::row_of(const Growth& growth, Time slice_time) const {
  format::SliceRow row{growth.cell, growth.sums};
  const format::LiveCell& cell = live_.cells[growth.cell];
  const uint64_t count = growth.sums.count;
  if (count < 2 || cell.key.unpack(0).kind == CellKind::empty_poll) return row;

  const Time negligible = slice_time / 500;
  const uint64_t last = seen_[growth.cell].count;
  for (uint64_t n = last - std::min(count, format::kSamplesPerRow); n < last; ++n) {
    const auto& recent = cell.recent[n % format::kSamplesPerRow];
    if (row.sums.gap > negligible) {
      row.gap_samples.push_back(to_sample(recent.gap.get() * count / row.sums.gap));
    }
    if (row.sums.call > negligible) {
      row.call_samples.push_back(to_sample(recent.call.get() * count / row.sums.call));
    }
  }
  return row;
}

void Slicer::add_peer_waits(format::Encoder& out) {
  constexpr size_t kMostPeers = 12;
  std::sort(peers_.begin(), peers_.end(), [](Peer a, Peer b) { return a.peer < b.peer; });
  size_t distinct = 0;
  Time others = 0;
  for (const Peer& entry : peers_) {
    if (entry.peer < 0) {
      others += entry.time;
    } else if (distinct > 0 && peers_[distinct - 1].peer == entry.peer) {
      peers_[distinct - 1].time += entry.time;
    } else {
      peers_[distinct++] = entry;
    }
  }
  std::sort(peers_.begin(), peers_.begin() + distinct,
            [](Peer a, Peer b) { return a.time > b.time; });
  for (size_t i = 0; i < distinct; ++i) {
    if (i < kMostPeers) out.add(format::PeerWait{peers_[i].peer, peers_[i].time});
    if (i >= kMostPeers) others += peers_[i].time;
  }
  if (others > 0) out.add(format::PeerWait{format::kOtherPeers, others});
}

/// Files are written at a pace of their own.
void Slicer::add_beats() {
  uint8_t buffer[512];
  format::Encoder out(buffer, sizeof buffer);
  std::ranges::sort(growth_, {}, [this](const Growth& each) { return seen_[each.cell].count; });
  for (const Growth& growth : growth_) {
    const format::LiveCell& cell = live_.cells[growth.cell];
    const CellKind kind = cell.key.unpack(0).kind;
    if (cell.domain == format::Domain::io || kind == CellKind::empty_poll ||
        kind == CellKind::paused) {
      continue;
    }
    format::Recurring seen{growth.cell, cell.count.acquire()};
    std::ranges::transform(cell.recent, seen.ends, [](const auto& each) { return each.end.get(); });
    if (format::Beats beats; beat_chooser_.take(seen, beats)) out.add(beats);
  }
  scribe_.add_encoded(format::Stream::timeline, {out.data(), out.size()});
  beat_bytes_ = out.size();
}

void Slicer::slice(uint32_t thread, size_t budget_bytes) {
  const format::Slice head = collect_growth(thread);
  const std::span<Growth> rows(growth_);
  if (rows.empty() && peers_.empty()) return;
  std::ranges::sort(rows, std::greater(), [](const Growth& row) { return time_of(row.sums); });

  uint8_t buffer[8192];
  format::Encoder out(buffer, sizeof buffer);
  out.add(head);
  const size_t row_budget = budget_bytes - std::min(budget_bytes / 2, 8 * peers_.size());
  size_t kept = 0;
  while (kept < rows.size() && out.size() < row_budget &&
         out.add(row_of(rows[kept], head.end - head.begin)))
    ++kept;
  if (kept < rows.size()) {
    format::SliceRow other;
    for (const Growth& growth : rows.subspan(kept)) other.sums.add(growth.sums);
    other.sums.count = 0;
    out.add(other);
  }
  add_peer_waits(out);
  scribe_.add_encoded(format::Stream::timeline, {out.data(), out.size()});
  if (thread == 0) add_beats();
}

}  // namespace lagline::observer

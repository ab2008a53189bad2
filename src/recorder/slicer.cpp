#include "recorder/slicer.h"

#include <algorithm>
#include <bit>

#include "recorder/settings.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

using format::CellKind;
using format::Sums;

Time time_of(const Sums& sums) { return sums.gap + sums.call; }

/// log2(ratio) in steps, from the float's own bits: the injected library has no libm.
format::Sample to_sample(float ratio) {
  if (!(ratio > 0)) return INT8_MIN;
  const auto bits = std::bit_cast<uint32_t>(ratio);
  const float fraction = static_cast<float>(bits & 0x7FFFFF) / 0x800000;
  const float octaves = static_cast<float>(static_cast<int>(bits >> 23) - 127) +
                        fraction * (1.3466F - 0.3466F * fraction);
  const float steps =
      std::clamp<float>(octaves * format::kSampleStepsPerOctave, INT8_MIN, INT8_MAX);
  return static_cast<format::Sample>(steps < 0 ? steps - 0.49F : steps + 0.49F);
}

}  // namespace

void Slicer::find_new_cells() {
  const format::Live& live = *recording_->live;
  const uint32_t count = live.cell_count.acquire();
  for (uint32_t id = std::max(cells_found_, 1U); id < count; ++id) {
    uint32_t& latest = latest_cell_[live.cells[id].key.unpack(id).thread];
    seen_[id].earlier = latest;
    latest = id;
  }
  cells_found_ = count;
}

size_t Slicer::collect_growth(uint32_t thread, size_t& peer_count) {
  size_t count = 0;
  for (uint32_t id = latest_cell_[thread]; id != 0; id = seen_[id].earlier) {
    const format::LiveCell& cell = recording_->live->cells[id];
    const format::Cell key = cell.key.unpack(id);
    Sums& seen = seen_[id].sums;
    // A run of polls gets its time after its count.
    const bool late_time = key.kind == CellKind::empty_poll && cell.call.get() != seen.call;
    if (cell.count.get() == seen.count && !late_time) continue;

    const Sums now = cell.sums();
    const Sums growth = Sums(now).add(seen, -1);
    seen = now;
    if (format::is_step(key.kind)) growth_[count++] = {id, growth};
    if ((key.peer >= 0 || key.peer == format::kOtherPeers) && growth.call > 0) {
      const Tables& tables = recording_->tables;
      const Name* name = tables.names[tables.sites[key.site].name];
      if (name == nullptr || name->role != Role::local)
        peers_[peer_count++] = {key.peer, growth.call};
    }
  }
  return count;
}

format::SliceRow Slicer::row_of(const Growth& growth, Time slice_time) const {
  format::SliceRow row{growth.cell, growth.sums};
  const format::LiveCell& cell = recording_->live->cells[growth.cell];
  const uint64_t count = growth.sums.count;
  if (count < 2 || cell.key.unpack(0).kind == CellKind::empty_poll) return row;

  const Time negligible = slice_time / 500;
  const uint64_t last = seen_[growth.cell].sums.count;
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

void Slicer::add_peer_waits(format::Encoder& out, size_t peer_count) {
  constexpr size_t kMostPeers = 12;
  std::sort(peers_, peers_ + peer_count, [](Peer a, Peer b) { return a.peer < b.peer; });
  size_t distinct = 0;
  Time others = 0;
  for (const Peer& entry : std::span(peers_, peer_count)) {
    if (entry.peer < 0) {
      others += entry.time;
    } else if (distinct > 0 && peers_[distinct - 1].peer == entry.peer) {
      peers_[distinct - 1].time += entry.time;
    } else {
      peers_[distinct++] = entry;
    }
  }
  std::sort(peers_, peers_ + distinct, [](Peer a, Peer b) { return a.time > b.time; });
  for (size_t i = 0; i < distinct; ++i) {
    if (i < kMostPeers) out.add(format::PeerWait{peers_[i].peer, peers_[i].time});
    if (i >= kMostPeers) others += peers_[i].time;
  }
  if (others > 0) out.add(format::PeerWait{format::kOtherPeers, others});
}

void Slicer::slice(uint32_t thread, size_t budget_bytes) {
  find_new_cells();
  size_t peer_count = 0;
  const std::span<Growth> rows(growth_, collect_growth(thread, peer_count));
  if (rows.empty() && peer_count == 0) return;
  std::sort(rows.begin(), rows.end(),
            [](const Growth& a, const Growth& b) { return time_of(a.sums) > time_of(b.sums); });

  // Steps leave no holes, so their sum is the slice's length, whenever exactly each was seen.
  Time length = 0;
  for (const Growth& growth : rows) length += time_of(growth.sums);
  Time& end = slice_end_[thread];
  if (end == 0) end = recording_->threads[thread].load()->details->first_begin;
  end += length;

  uint8_t buffer[8192];
  format::Encoder out(buffer, sizeof buffer);
  out.add(format::Slice{thread, end - length, end});
  const size_t row_budget = budget_bytes - std::min(budget_bytes / 2, 8 * peer_count);
  size_t kept = 0;
  while (kept < rows.size() && out.size() < row_budget && out.add(row_of(rows[kept], length)))
    ++kept;
  if (kept < rows.size()) {
    format::SliceRow other;
    for (const Growth& growth : rows.subspan(kept)) other.sums.add(growth.sums);
    other.sums.count = 0;
    out.add(other);
  }
  add_peer_waits(out, peer_count);
  emit_encoded(Stream::timeline, {out.data(), out.size()});
}

void Slicer::add_new_cells(format::Drain& drain) {
  find_new_cells();
  for (uint32_t id = std::max(cells_defined_, 1U); id < cells_found_; ++id) {
    drain.add(recording_->live->cells[id].key.unpack(id));
  }
  cells_defined_ = cells_found_;
}

void Slicer::add_totals(format::Drain& drain) {
  for (uint32_t id = 1; id < cells_defined_; ++id) {
    const Sums sums = recording_->live->cells[id].sums();
    Seen& seen = seen_[id];
    if (sums.count == seen.written_count && sums.call == seen.written_call) continue;
    seen.written_count = sums.count;
    seen.written_call = sums.call;
    drain.add(format::Total{id, sums});
    const format::Cell cell = recording_->live->cells[id].key.unpack(id);
    if (recording_->cell_counts == nullptr || !format::is_step(cell.kind)) continue;
    const CellCounts& counts = recording_->cell_counts[id];
    for (uint32_t index = 0; index < settings().counters.size(); ++index) {
      const format::CellCounter counter{id, index, counts.gap[index].scaled(),
                                        counts.call[index].scaled()};
      if (counts.counted[index].get()) drain.add(counter);
    }
  }
}

}  // namespace lagline::recorder

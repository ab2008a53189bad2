// Finds and makes cells. As the table fills, keys lose detail in stages, so that the totals by name
// stay exact to the end.
#include "recorder/keep_errno.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

using format::CellKey;
using format::CellKind;
using format::LiveCell;

// A key of each kind may be added while there are fewer cells than this.
constexpr uint32_t kRoomForSteps = 11264;
constexpr uint32_t kRoomForSites = 13312;
constexpr uint32_t kRoomForPeers = 17408;
constexpr uint32_t kRoomForNames = 19456;

LiveCell* find_or_add(Recording& recording, CellKey key, uint32_t room) {
  format::Live& live = *recording.live;
  Tables& tables = recording.tables;
  const uint64_t hash = (key.place + key.target * 0xC2B2AE3D27D4EB4F) * 0x9E3779B97F4A7C15;
  uint32_t id = tables.cell_index.find(hash, [&](uint32_t i) { return live.cells[i].key == key; });
  if (id != 0) return &live.cells[id];
  if (live.cell_count.get() >= room) return nullptr;

  // The key names its thread, so nobody else can have added it meanwhile.
  const KeepErrno keep;
  const Guard guard{tables.lock};
  id = live.cell_count.get();
  // Where shared memory runs out before the table does, its last cells are for coarse keys too.
  const uint32_t spare = room <= kRoomForSteps ? 48 : room < format::kMaxCells ? 16 : 0;
  if (!guard || id >= room || !live.back_cells(*recording.board, id + 1 + spare)) return nullptr;
  const Name* name = tables.names[tables.sites[key.unpack(0).site].name];
  live.cells[id].domain = name != nullptr ? name->domain : Domain::user;
  live.cells[id].role = name != nullptr ? name->role : Role::exchange;
  live.cells[id].key = key;
  live.cells[id].successor.set(&live.cells[id]);
  live.cell_count.publish(id + 1);
  tables.cell_index.insert(hash, id);
  if (id + 1 == kRoomForSteps) {
    emit(Stream::catalog,
         format::Note{"the program has more kinds of step than are kept apart; the rest keep exact "
                      "totals but count less towards coverage"});
  }
  return &live.cells[id];
}

/// The cell for a key that has lost all but its site, or if need be even that.
LiveCell* coarse_cell(Recording& recording, format::Cell cell) {
  if (LiveCell* found = find_or_add(recording, CellKey::of(cell), kRoomForSites)) return found;
  const Name* name = recording.tables.names[recording.tables.sites[cell.site].name];
  if (name != nullptr) cell.site = pathless_site(recording, *name);
  if (cell.kind != CellKind::region_end) cell.region = 0;
  if (LiveCell* found = find_or_add(recording, CellKey::of(cell), kRoomForNames)) return found;
  if (name != nullptr) cell.site = pathless_site(recording, other_name(name->domain, name->role));
  cell.region = 0;
  if (LiveCell* found = find_or_add(recording, CellKey::of(cell), format::kMaxCells)) return found;
  count_dropped(1);
  return &recording.live->cells[0];
}

void add_by_name(Thread* thread, const Name& name, uint64_t bytes, Time time, uint64_t count) {
  const uint32_t site = pathless_site(*thread->details->recording, name);
  add_aside(thread, {.kind = CellKind::counted, .site = site, .region = current_region()}, bytes,
            time, count);
}

void postpone(Thread* thread, const Name& name, uint64_t bytes, Time time) {
  for (PostponedCalls& calls : thread->details->postponed) {
    const Name* known = nullptr;
    if (!calls.name.compare_exchange_strong(known, &name) && known != &name) continue;
    calls.bytes += bytes;
    calls.time += time;
    ++calls.count;
    thread->details->has_postponed = true;
    thread->attention = 0;
    return;
  }
  count_dropped(1);
}

}  // namespace

LiveCell* find_cell(Thread* thread, CellKey key, uint64_t bytes) {
  Recording& recording = *thread->details->recording;
  if (LiveCell* found = find_or_add(recording, key, kRoomForSteps)) return found;

  const format::Cell full = key.unpack(0);
  if (full.kind == CellKind::send) add_sent(full.peer, bytes);
  return coarse_cell(recording, {.kind = full.kind == CellKind::send ? CellKind::call : full.kind,
                                 .thread = full.thread,
                                 .site = full.site,
                                 .region = full.region});
}

LiveCell* slow::find_successor(Thread* thread, CellKey key, uint64_t bytes) {
  LiveCell* cell = find_cell(thread, key, bytes);
  // Cell 0 belongs to all threads, and so must lead to no thread's own.
  if (thread->last_cell != thread->cells) thread->last_cell->successor.set(cell);
  return cell;
}

LiveCell* cell_for_work(Thread* thread, LiveCell* cell, uint32_t work) {
  // Half of the table stays for keys that differ in more than their work.
  constexpr uint32_t kRoomForWork = kRoomForSteps / 2;
  if (work == 0 || cell == thread->cells) return cell;
  CellKey key = cell->key;
  key.target ^= work << CellKey::kWorkShift;
  LiveCell* found = find_or_add(*thread->details->recording, key, kRoomForWork);
  return found != nullptr ? found : cell;
}

format::LiveCounts* counts_of(const Thread* thread, const LiveCell* cell) {
  format::LiveCounts* all = thread->details->recording->live->counts();
  return all != nullptr && cell != thread->cells ? all + (cell - thread->cells) : nullptr;
}

LiveCell* find_aside(Thread* thread, format::Cell cell) {
  cell.thread = thread->details->number;
  return find_or_add(*thread->details->recording, CellKey::of(cell),
                     cell.kind == CellKind::sent ? kRoomForPeers : kRoomForSites);
}

void add_aside(Thread* thread, format::Cell cell, uint64_t bytes, Time time, uint64_t count) {
  Recording& recording = *thread->details->recording;
  cell.thread = thread->details->number;
  const bool by_peer = cell.kind != CellKind::counted;
  LiveCell* found = find_aside(thread, cell);
  if (found == nullptr && by_peer) {
    cell.peer = format::kOtherPeers;
    found = find_or_add(recording, CellKey::of(cell), format::kMaxCells);
  }
  if (found == nullptr) found = coarse_cell(recording, cell);
  found->call.add(time);
  found->bytes.add(bytes);
  found->count.publish(found->count.get() + count);
}

void add_sent(int32_t peer, uint64_t bytes) {
  if (Thread* thread = registered_thread()) {
    add_aside(thread, {.kind = CellKind::sent, .peer = peer}, bytes, 0);
  }
}

void add_waited(int32_t peer, Time time) {
  if (Thread* thread = registered_thread()) {
    add_aside(thread, {.kind = CellKind::waited, .peer = peer}, 0, time);
  }
}

void add_counted(const Name& name, uint64_t bytes, Time time) {
  Thread* thread = registered_thread();
  if (thread == nullptr || thread->details->recording->paused) return;
  if (holds_a_lock()) return postpone(thread, name, bytes, time);
  add_by_name(thread, name, bytes, time, 1);
}

void add_postponed_calls(Thread* thread) {
  while (thread->details->has_postponed.exchange(false)) {
    for (PostponedCalls& calls : thread->details->postponed) {
      if (const uint64_t count = calls.count.exchange(0))
        add_by_name(thread, *calls.name, calls.bytes.exchange(0), calls.time.exchange(0), count);
    }
  }
}

}  // namespace lagline::recorder

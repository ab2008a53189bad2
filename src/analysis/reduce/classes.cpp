#include "analysis/reduce/classes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/reduce/baselines.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::CellKind;

uint64_t key_of(std::initializer_list<uint64_t> values) {
  uint64_t key = 0;
  for (const uint64_t value : values) key = format::mix(key, value);
  return key;
}

/// Tells apart the gaps of an edge by the call that they lead to.
uint64_t fine_gap_key(const format::Cell& cell) {
  return key_of({cell.thread, cell.from, cell.site, cell.region, cell.size, cell.work,
                 static_cast<uint32_t>(cell.peer)});
}

/// Files with made-up names are each used too rarely for a level of their own, so they share one.
class FileUses {
 public:
  explicit FileUses(const format::Catalog& catalog) : catalog_(catalog) {
    for (const format::Cell& cell : catalog.cells) {
      if (!is_on_file(cell)) continue;
      counts_[key_of({cell.thread, cell.site})] += catalog.totals[cell.id].count;
      counts_[key_of({cell.thread, cell.site, cell.object})] += catalog.totals[cell.id].count;
    }
  }

  /// The object by which the cell's calls are classed.
  uint32_t object_of(const format::Cell& cell) const {
    constexpr uint64_t kLeastUses = 8;
    if (!is_on_file(cell)) return cell.object;
    const uint64_t uses = counts_.at(key_of({cell.thread, cell.site, cell.object}));
    const bool rare = uses < kLeastUses || uses <= counts_.at(key_of({cell.thread, cell.site})) / 4;
    return rare ? 0 : cell.object;
  }

 private:
  bool is_on_file(const format::Cell& cell) const {
    return cell.object != 0 && catalog_.name_of_site(cell.site).domain == Domain::io;
  }

  const format::Catalog& catalog_;
  std::unordered_map<uint64_t, uint64_t> counts_;
};

/// A call of MPI-IO's that all ranks of the file make, and in which the early ones may wait.
bool is_collective_io(const format::Name& name) {
  constexpr std::string_view kEndings[] = {"_open",        "_close", "_set_view",    "_set_size",
                                           "_preallocate", "_sync",  "_seek_shared", "_all",
                                           "_ordered",     "_begin", "_end"};
  return name.domain == Domain::mpi && name.role == Role::io &&
         !name.text.starts_with("MPI_File_i") &&
         std::ranges::any_of(kEndings, [&](auto ending) { return name.text.ends_with(ending); });
}

Awaits awaited_in(const format::Name& name, CellKind kind) {
  if (kind != CellKind::paused && is_collective_io(name)) return Awaits::ranks;
  const bool is_setup = name.role == Role::setup;
  if (kind == CellKind::paused || (use_of(name, kind) != Use::wait && !is_setup)) {
    return Awaits::nobody;
  }
  switch (name.domain) {
    case Domain::mpi:
      return Awaits::ranks;
    case Domain::thread:
    case Domain::openmp:
    // The ranks that it waits for are followed in its rounds.
    case Domain::gloo:
      return Awaits::threads;
    case Domain::io:
      return Awaits::nobody;
    default:
      return is_setup ? Awaits::nobody : Awaits::device;
  }
}

Histogram& durations_at(FragmentClass& of, int probe_step) {
  for (DurationsAtSpeed& part : of.by_speed) {
    if (part.probe_step == probe_step) return part.durations;
  }
  return of.by_speed.emplace_back(DurationsAtSpeed{probe_step}).durations;
}

}  // namespace

Use use_of(const format::Name& name, CellKind kind) {
  if (kind == CellKind::paused || name.role == Role::setup) return Use::ignored;
  if (name.role == Role::io) return Use::io;
  // A launch blocks when the GPU's queue is full.
  const bool may_wait = name.role == Role::exchange || name.role == Role::collective ||
                        name.role == Role::device || name.domain == Domain::cuda ||
                        name.domain == Domain::nccl || kind == CellKind::empty_poll;
  return may_wait ? Use::wait : Use::local;
}

Classes::Classes(const format::Catalog& catalog, ProcessPlaces& places, double life_s)
    : life_s_(life_s),
      chunk_s_(std::clamp(life_s / 20, 0.05, std::max(2.0, life_s / 512))),
      classes_{{.use = Use::compute, .is_gap = true},
               {.use = Use::wait, .awaits = catalog.world ? Awaits::ranks : Awaits::threads}},
      cells_(catalog.cells.size()),
      loops_(catalog.sites.size()) {
  std::set<uint32_t> poll_sites;
  std::unordered_map<uint64_t, uint64_t> fine_counts;
  for (const format::Cell& cell : catalog.cells) {
    if (cell.kind == CellKind::empty_poll && cell.site < loops_.size())
      poll_sites.insert(cell.site);
    fine_counts[fine_gap_key(cell)] += catalog.totals[cell.id].count;
  }

  const FileUses files(catalog);
  const bool is_interpreted = std::ranges::any_of(
      catalog.spots, [](const format::Spot& spot) { return !spot.name.empty(); });
  const auto may_be_hand_over = [&](uint32_t site) {
    const format::Name& name = catalog.name_of_site(site);
    return is_interpreted && name.domain == Domain::thread &&
           name.text.ends_with("_cond_timedwait");
  };
  std::unordered_map<uint64_t, uint32_t> indices;
  const auto join = [&](uint64_t own_key, const FragmentClass& fresh) -> uint32_t {
    const auto [slot, is_new] = indices.try_emplace(own_key, classes_.size());
    if (is_new) classes_.push_back(fresh);
    return slot->second;
  };
  for (const format::Cell& cell : catalog.cells) {
    if (cell.id == 0 || !format::is_step(cell.kind)) continue;
    const format::Name& name = catalog.name_of_site(cell.site);
    const bool empty_poll = cell.kind == CellKind::empty_poll && cell.site < loops_.size();
    const bool after_poll = poll_sites.contains(cell.from);
    CellClasses& of = cells_[cell.id];
    of.ends_loop = !empty_poll && poll_sites.contains(cell.site) ? cell.site : 0;
    const format::Sums total = plausible(catalog.totals[cell.id]);

    // Sizes and peers that are too rare for a class of their own share their edge's.
    const bool fine = fine_counts[fine_gap_key(cell)] >= kTrustedSamples;
    FragmentClass gap{.is_gap = true,
                      .thread = cell.thread,
                      .place = places.edge(cell),
                      .from_site = places.site(cell.from),
                      .site = places.site(cell.site),
                      .size_bucket = fine ? cell.size : 0,
                      .work_bucket = cell.work,
                      .poll_site = empty_poll && after_poll ? cell.site : 0};
    gap.is_cut_by_chance = may_be_hand_over(cell.from) || may_be_hand_over(cell.site);
    // Sleep between polls is waiting.
    if (gap.poll_site != 0 && total.gap_blocked_ns > total.gap / 2) {
      gap.use = Use::wait;
      gap.awaits = awaited_in(name, cell.kind);
    }
    gap.key = key_of({gap.place, gap.size_bucket, cell.work});
    const uint64_t edge = fine ? fine_gap_key(cell) : key_of({cell.thread, gap.place, cell.work});
    of.gap = join(key_of({1, edge, gap.poll_site}), gap);

    FragmentClass call{.use = use_of(name, cell.kind),
                       .awaits = awaited_in(name, cell.kind),
                       .domain = name.domain,
                       .thread = cell.thread,
                       .place = places.call(cell.site, cell.region),
                       .site = gap.site,
                       .size_bucket = cell.size,
                       .poll_site = empty_poll ? cell.site : 0};
    if (call.use == Use::wait) {
      call.pool =
          join(key_of({3, cell.thread, cell.site, cell.region, empty_poll}), {.use = Use::wait});
      classes_[call.pool].count += total.count;
    }
    of.call = join(key_of({2, cell.thread, cell.site, cell.region, cell.size, empty_poll,
                           static_cast<uint32_t>(cell.peer), files.object_of(cell)}),
                   call);

    classes_[of.gap].count += cell.from != 0 ? total.count : 0;
    classes_[of.gap].time_ns += total.gap;
    classes_[of.gap].preempted_ns += total.gap_preempted_ns;
    classes_[of.call].count += total.count;
    classes_[of.call].bytes += total.bytes;
    classes_[of.call].time_ns += total.call;
    classes_[of.call].preempted_ns += total.call_preempted_ns;
  }
}

const Classes::CellClasses& Classes::of_cell(uint32_t cell) const {
  static const CellClasses kUnknown;
  return cell < cells_.size() ? cells_[cell] : kUnknown;
}

const std::vector<Part>& Classes::parts_of(const Slice& slice) {
  for (const format::SliceRow& row : slice.rows) {
    if (const uint32_t site = of_cell(row.cell).ends_loop) loops_[site] += row.sums.count;
  }
  parts_.clear();
  for (const format::SliceRow& row : slice.rows) {
    const CellClasses& of = of_cell(row.cell);
    const format::Sums& sums = row.sums;
    const auto add = [&](uint32_t index, int64_t time, int64_t preempted, int64_t blocked,
                         const Histogram::Samples& samples) {
      const uint32_t poll_site = classes_[index].poll_site;
      const double count = poll_site != 0 ? loops_[poll_site] : sums.count;
      parts_.push_back({index, count, static_cast<double>(time), static_cast<double>(preempted),
                        static_cast<double>(blocked), static_cast<double>(sums.bytes), &samples});
    };
    add(of.gap, sums.gap, sums.gap_preempted_ns, sums.gap_blocked_ns, row.gap_samples);
    add(of.call, sums.call, sums.call_preempted_ns, sums.call_blocked_ns, row.call_samples);
  }
  for (const format::SliceRow& row : slice.rows) {
    if (const uint32_t site = of_cell(row.cell).ends_loop) loops_[site] = 0;
  }
  return parts_;
}

void Classes::learn(const Slice& slice) {
  const bool probed = slice.probe_ns > 1;
  const double probe_octaves = probed ? std::log2(slice.probe_ns) : 0;
  const int probe_step = std::lrint(probe_octaves * kProbeStepsPerOctave);
  if (probed) probes_ns_[slice.thread].push_back(slice.probe_ns);
  double preempted_ns = 0;
  for (const format::SliceRow& row : slice.rows) {
    preempted_ns += row.sums.gap_preempted_ns + row.sums.call_preempted_ns;
  }
  const double preempted_share = ratio(preempted_ns * kSecondsPerNs, slice.end_s - slice.start_s);
  for (const Part& part : parts_of(slice)) {
    if (part.class_index <= kOtherCalls) continue;
    FragmentClass& of = classes_[part.class_index];
    if (of.rows++ == 0) of.first_s = slice.start_s;
    of.last_s = slice.end_s;
    of.seen_ns += part.time_ns;
    of.sleepy_rows += part.blocked_ns > 0.05 * part.time_ns ? 1 : 0;
    if (of.poll_site == 0 && part.count > 0) {
      durations_at(of, probe_step).add(part.time_ns / part.count, part.count, *part.samples);
    }
    FragmentClass& learner = of.pool != 0 ? classes_[of.pool] : of;
    Chunk& chunk = learner.open_chunk;
    // A chunk ends between slices, so that it holds all rows of a pool.
    const double least_count =
        of.poll_site != 0 ? 1 : std::clamp<double>(learner.count / 32.0, 1, 8);
    if (chunk.count >= least_count && slice.start_s - chunk.start_s >= chunk_s_ &&
        chunk.end_s <= slice.start_s) {
      learner.chunks.push_back(std::exchange(chunk, {}));
    }
    if (chunk.end_s == 0) chunk.start_s = slice.start_s;
    chunk.end_s = slice.end_s;
    chunk.count += part.count;
    chunk.on_core_ns += part.on_core_ns();
    chunk.blocked_ns += part.blocked_ns;
    chunk.preempted_count += preempted_share * part.count;
    chunk.bytes += part.bytes;
    chunk.probed_ns += probed ? part.on_core_ns() : 0;
    chunk.probe_octave_ns += probe_octaves * part.on_core_ns();
  }
}

void Classes::settle() {
  find_core_speeds();
  for (size_t index = kOtherCalls + 1; index < classes_.size(); ++index) {
    FragmentClass& of = classes_[index];
    set_levels(of, core_of(of.thread));
    of.lasts = of.last_s - of.first_s > 0.6 * life_s_;
  }
  for (FragmentClass& of : classes_) {
    if (of.pool == 0) continue;
    const FragmentClass& pool = classes_[of.pool];
    of.has_level = pool.has_level;
    of.usual_ns = pool.usual_ns;
    of.usual_blocked_ns = pool.usual_blocked_ns;
  }
  find_spinning();
  find_extra_work();
}

CoreSpeed Classes::core_of(uint32_t thread) const {
  const auto found = cores_.find(thread);
  return found != cores_.end() ? found->second : CoreSpeed{};
}

void Classes::find_core_speeds() {
  std::map<uint32_t, std::vector<const FragmentClass*>> working;
  for (const FragmentClass& of : classes_) {
    if (of.is_gap && of.poll_site == 0) working[of.thread].push_back(&of);
  }
  for (auto& [thread, probes_ns] : std::exchange(probes_ns_, {})) {
    cores_[thread] = {quiet_level(std::move(probes_ns), 0.1), fit_sensitivity(working[thread])};
  }
}

/// Most MPI libraries wait by spinning. A rare call shows that only together with the others.
void Classes::find_spinning() {
  double rows = 0;
  double sleepy_rows = 0;
  const auto is_mpi_wait = [](const FragmentClass& of) {
    return of.use == Use::wait && of.domain == Domain::mpi && !of.is_gap && of.site != 0;
  };
  for (const FragmentClass& of : classes_) {
    if (!is_mpi_wait(of)) continue;
    rows += of.rows;
    sleepy_rows += of.sleepy_rows;
  }
  for (FragmentClass& of : classes_) {
    if (is_mpi_wait(of)) {
      of.spins = sleepy_rows < 0.5 * rows && (of.rows < 20 || of.sleepy_rows < 0.75 * of.rows);
    } else if (of.poll_site != 0 && of.use == Use::compute) {
      of.spins = of.sleepy_rows < 0.7 * of.rows;
    }
  }
}

/// A spell of larger calls or more instructions makes new classes, each at its own level. It shows
/// against the class that its edge has before and after, and that rests meanwhile.
void Classes::find_extra_work() {
  std::map<std::pair<uint32_t, uint64_t>, const FragmentClass*> regular;
  for (const FragmentClass& of : classes_) {
    if (!of.is_gap || !of.has_level) continue;
    const FragmentClass*& best = regular[{of.thread, of.place}];
    if (best == nullptr || of.rows > best->rows) best = &of;
  }
  for (FragmentClass& of : classes_) {
    if (!of.is_gap || !of.has_level) continue;
    const FragmentClass& usual = *regular[{of.thread, of.place}];
    const bool larger = of.size_bucket > usual.size_bucket || of.work_bucket > usual.work_bucket;
    if (!larger || of.usual_ns <= usual.usual_ns) continue;
    const bool within = of.first_s > usual.first_s && of.last_s < usual.last_s;
    const double spell_s = of.last_s - of.first_s;
    const double usual_span_s = usual.last_s - usual.first_s;
    const double resting_s = usual_span_s - usual.rows * ratio(spell_s, of.rows);
    if (within && resting_s > spell_s / 2) of.extra_work_ns = of.usual_ns - usual.usual_ns;
  }
}

}  // namespace lagline::analysis

#include "analysis/reduce/itinerary.h"

#include <algorithm>
#include <set>

#include "analysis/base/axis.h"
#include "format/live_cells.h"

namespace lagline::analysis {
namespace {

constexpr uint8_t kSparsest = 24;
constexpr size_t kKindsOfAwaiting = 4;

double snapshot_seconds(int64_t units) {
  constexpr int64_t kMost = kLongestNs / format::kSnapshotUnitNs;
  return std::clamp(units, -kMost, kMost) * format::kSnapshotUnitNs * kSecondsPerNs;
}

float snapshot_part_s(uint64_t units, double most_s) {
  return std::clamp(snapshot_seconds(static_cast<int64_t>(units)), 0.0, most_s);
}

/// Takes the usual duration from the quick end, so that it holds while half of the fragments stall.
void describe_durations(std::vector<Weighted> fragments, double count, Code& code) {
  constexpr double kFewest = 5;
  constexpr double kNextToNothingS = 1e-6;
  if (count < kFewest || fragments.empty()) return;
  // Code that mostly takes next to no time is seen only when it stalls.
  double unseen = count;
  for (const Weighted& each : fragments) unseen -= each.weight;
  if (unseen > count / 2) fragments.push_back({kNextToNothingS, unseen});
  code.usual_s = weighted_quantile(fragments, 0.25);
  code.scatter_s = weighted_quantile(fragments, 0.4) - weighted_quantile(fragments, 0.1);
}

bool is_mpi_setup(const FragmentClass& of) {
  return of.use == Use::ignored && of.awaits == Awaits::ranks;
}

}  // namespace

double Snapshot::stands_for() const {
  return std::max(1.0, ratio(std::ldexp(kTickS, sparseness), gap_s + call_s));
}

void describe_kinds(Itinerary& itinerary, const std::vector<double>& counts) {
  std::vector<std::vector<Weighted>> gaps(itinerary.kinds.size());
  std::vector<std::vector<Weighted>> calls(itinerary.kinds.size());
  for (const Snapshot& each : itinerary.snapshots) {
    const double steps = each.stands_for();
    gaps[each.kind].push_back({each.gap_s - each.gap_preempted_s, steps});
    calls[each.kind].push_back({each.call_s - each.call_preempted_s, steps});
  }
  for (size_t kind = 0; kind < itinerary.kinds.size(); ++kind) {
    describe_durations(std::move(gaps[kind]), counts[kind], itinerary.kinds[kind].gap);
    describe_durations(std::move(calls[kind]), counts[kind], itinerary.kinds[kind].call);
  }
}

double tick_origin_s(int64_t run_start_unix_ns) {
  // So far back that every sparseness keeps the same ticks as the observer did.
  return -kSecondsPerNs * (run_start_unix_ns & ((format::kTickNs << kSparsest) - 1));
}

Axis ItineraryRoom::windows_for(double start_s, double end_s) const {
  Axis axis{format::kSliceNs * kSecondsPerNs};
  while ((end_s - start_s) / axis.width_s > windows) axis.width_s *= 2;
  axis.first = start_s / axis.width_s;
  axis.count = static_cast<size_t>(end_s / axis.width_s) + 1 - axis.first;
  return axis;
}

ItineraryReader::ItineraryReader(const format::Catalog& catalog, RunClock clock,
                                 int64_t run_start_unix_ns, ItineraryRoom room)
    : catalog_(catalog),
      clock_(clock),
      tick_origin_s_(tick_origin_s(run_start_unix_ns)),
      room_(room) {}

bool ItineraryReader::is_wanted(const Snapshot& snapshot) const {
  const uint32_t tick = snapshot.tick >> sparseness_ << sparseness_;
  return tick == snapshot.tick || tick_origin_s_ + tick * kTickS >= snapshot.start_s();
}

void ItineraryReader::thin() {
  while (kept_ > room_.snapshots && sparseness_ < kSparsest) {
    ++sparseness_;
    for (auto& [thread, draft] : drafts_) {
      kept_ -= std::erase_if(draft.itinerary.snapshots,
                             [this](const Snapshot& each) { return !is_wanted(each); });
    }
  }
}

void ItineraryReader::read(const format::Snapshots& record) {
  if (record.thread >= format::kMaxThreads) return;
  std::vector<Snapshot>& kept = drafts_[record.thread].itinerary.snapshots;
  double end_s = clock_.seconds(record.origin);
  double tick = std::round((end_s - tick_origin_s_) / kTickS);
  for (const format::Snapshot& step : record.steps) {
    Snapshot snapshot{.gap_s = snapshot_part_s(step.gap, INFINITY),
                      .call_s = snapshot_part_s(step.call, INFINITY),
                      .kind = static_cast<uint16_t>(step.cell),
                      .sparseness = std::min<uint8_t>(record.sparseness, kSparsest),
                      .in_call = step.in_call};
    snapshot.end_s = end_s += snapshot_seconds(step.hole) + snapshot.gap_s + snapshot.call_s;
    tick += step.ticks;
    // After a kill of the observer, the next may repeat a step.
    if (tick > UINT32_MAX || (!kept.empty() && tick <= kept.back().tick)) continue;
    snapshot.tick = tick;
    if (!is_wanted(snapshot)) continue;
    snapshot.gap_preempted_s = snapshot_part_s(step.gap_preempted, snapshot.gap_s);
    snapshot.call_preempted_s = snapshot_part_s(step.call_preempted, snapshot.call_s);
    snapshot.gap_blocked_s = snapshot_part_s(step.gap_blocked, snapshot.gap_s);
    kept.push_back(snapshot);
    ++kept_;
  }
  if (kept_ >= 2 * room_.snapshots) thin();
}

void ItineraryReader::begin(uint32_t thread, double start_s, double end_s, const Classes& classes) {
  Draft& draft = drafts_[thread];
  Itinerary& itinerary = draft.itinerary;
  itinerary.from_s = INFINITY;
  const Axis windows = room_.windows_for(start_s, end_s);
  itinerary.window_s = windows.width_s;
  itinerary.first_window = windows.first;

  std::map<std::pair<uint64_t, Awaits>, std::pair<double, std::vector<uint32_t>>> places;
  for (uint32_t index = 0; index < classes.all().size(); ++index) {
    const FragmentClass& of = classes[index];
    if (of.thread != thread || of.place == 0) continue;
    draft.setup_calls += is_mpi_setup(of) ? of.count : 0;
    auto& [time_ns, members] = places[{of.place, of.awaits}];
    time_ns += of.time_ns;
    members.push_back(index);
  }
  std::multimap<double, decltype(places)::const_iterator, std::greater<>> by_time;
  for (auto each = places.cbegin(); each != places.cend(); ++each) {
    by_time.emplace(each->second.first, each);
  }
  for (size_t awaits = 0; awaits < kKindsOfAwaiting; ++awaits) {
    itinerary.codes.push_back({.awaits = static_cast<Awaits>(awaits)});
  }
  for (const auto& [time_ns, place] : by_time) {
    if (itinerary.codes.size() >= kKindsOfAwaiting + room_.codes) break;
    for (const uint32_t index : place->second.second) draft.rows[index] = itinerary.codes.size();
    itinerary.codes.push_back({place->first.first, place->first.second});
  }
  for (CodeTime& code : itinerary.codes) code.windows.resize(windows.count);
}

void ItineraryReader::add(const Slice& slice, const std::vector<Part>& parts,
                          const Classes& classes) {
  Draft& draft = drafts_[slice.thread];
  Itinerary& itinerary = draft.itinerary;
  const bool has_finished = draft.setup_calls > 1 && draft.setup_calls_seen >= draft.setup_calls;
  if (itinerary.codes.empty() || has_finished) return;

  // The order within a slice is unknown. Its other steps mostly come after MPI_Init, and before
  // MPI_Finalize.
  double start_s = slice.start_s;
  double end_s = slice.end_s;
  uint32_t before_init = Classes::kOtherCalls;
  for (size_t i = 1; i < parts.size(); i += 2) {
    const Part& call = parts[i];
    if (!is_mpi_setup(classes[call.class_index])) continue;
    const bool is_init = draft.setup_calls_seen == 0;
    draft.setup_calls_seen += call.count;
    if (is_init) {
      before_init = parts[i - 1].class_index;
      itinerary.arrival_s = start_s + parts[i - 1].time_ns * kSecondsPerNs;
      start_s = std::min(end_s, *itinerary.arrival_s + call.time_ns * kSecondsPerNs);
      itinerary.from_s = start_s;
      for (CodeTime& code : itinerary.codes) {
        code.preempted_s = 0;
        std::ranges::fill(code.windows, Spent{});
      }
    } else if (draft.setup_calls_seen >= draft.setup_calls) {
      end_s = std::max(start_s, end_s - call.time_ns * kSecondsPerNs);
    }
  }
  itinerary.from_s = std::min(itinerary.from_s, start_s);
  itinerary.until_s = end_s;

  const Axis axis{itinerary.window_s, itinerary.first_window, itinerary.codes[0].windows.size()};
  for (const Part& part : parts) {
    const FragmentClass& of = classes[part.class_index];
    if (is_mpi_setup(of) || (of.is_gap && part.class_index == before_init)) continue;
    const auto row = draft.rows.find(part.class_index);
    CodeTime& code =
        itinerary.codes[row != draft.rows.end() ? row->second : static_cast<size_t>(of.awaits)];
    code.preempted_s += part.preempted_ns * kSecondsPerNs;
    axis.spread(start_s, end_s, [&](size_t window, double share) {
      code.windows[window].time_s += share * (part.time_ns - part.preempted_ns) * kSecondsPerNs;
      code.windows[window].count += share * part.count;
    });
  }
}

void ItineraryReader::list_partners(uint32_t thread, Itinerary& itinerary) const {
  std::set<int32_t> partners;
  std::set<uint32_t> groups;
  for (const format::Cell& cell : catalog_.cells) {
    if (cell.id == 0 || cell.thread != thread) continue;
    const format::Name& name = catalog_.name_of_site(cell.site);
    if (name.domain == Domain::openmp ||
        (name.domain == Domain::thread && name.role == Role::collective)) {
      itinerary.meets_threads = true;
    } else if (name.role == Role::collective) {
      groups.insert(cell.object);
    } else if (cell.peer >= 0) {
      partners.insert(cell.peer);
    }
  }
  itinerary.partners.assign(partners.begin(), partners.end());
  itinerary.groups.assign(groups.begin(), groups.end());
}

Itinerary ItineraryReader::take(uint32_t thread, const Classes& classes) {
  thin();
  Itinerary itinerary = std::move(drafts_[thread].itinerary);
  itinerary.tick_origin_s = tick_origin_s_;
  itinerary.from_s = std::min(itinerary.from_s, itinerary.until_s);
  std::erase_if(itinerary.codes, [](const CodeTime& code) {
    return std::ranges::all_of(code.windows, [](Spent spent) { return spent.time_s == 0; });
  });
  std::unordered_map<uint16_t, uint16_t> kinds;
  std::vector<double> counts;
  for (Snapshot& snapshot : itinerary.snapshots) {
    const format::Cell& cell = catalog_.cells[snapshot.kind];
    const auto [slot, is_new] = kinds.try_emplace(snapshot.kind, itinerary.kinds.size());
    snapshot.kind = slot->second;
    snapshot.sparseness = std::max(snapshot.sparseness, sparseness_);
    if (!is_new) continue;
    counts.push_back(catalog_.totals[cell.id].count);
    const FragmentClass& gap = classes.gaps_of(cell.id);
    const FragmentClass& call = classes.calls_of(cell.id);
    const Role role = catalog_.name_of_site(cell.site).role;
    const bool is_io = role == Role::io && call.awaits == Awaits::ranks;
    itinerary.kinds.push_back(
        {.gap = {gap.place, gap.awaits},
         .call = {call.place, call.awaits},
         .peer = cell.peer,
         .group = role == Role::collective && call.awaits == Awaits::ranks ? cell.object : 0,
         .is_collective = role == Role::collective || role == Role::setup || is_io,
         .polls = cell.kind == format::CellKind::empty_poll,
         .is_io = is_io});
  }
  itinerary.snapshots.shrink_to_fit();
  describe_kinds(itinerary, counts);
  list_partners(thread, itinerary);
  return itinerary;
}

}  // namespace lagline::analysis

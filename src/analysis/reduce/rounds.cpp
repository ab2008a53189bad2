#include "analysis/reduce/rounds.h"

#include <set>

#include "format/gpu_records.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::TransferKind;

constexpr size_t kMostRoundKinds = 1024;

double round_seconds(format::Time ns) {
  return std::clamp<int64_t>(ns, 0, kLongestNs) * kSecondsPerNs;
}

std::vector<ExchangeUse> exchange_uses(const format::Catalog& catalog) {
  std::map<std::pair<std::string_view, uint32_t>, ExchangeUse> uses;
  const auto use_of = [&](const format::Name& name, uint32_t context) -> ExchangeUse& {
    const ExchangeUse fresh{name.domain, context, std::string(name.text)};
    return uses.try_emplace({name.text, context}, fresh).first->second;
  };
  for (const format::ExchangeKind& kind : catalog.exchanges) {
    if (kind.count == 0) continue;
    ExchangeUse& use =
        use_of(catalog.names[kind.name], catalog.communicators[kind.communicator].context);
    use.count += kind.count;
    use.bytes += kind.bytes;
    use.waited_s += round_seconds(kind.waited);
    if (kind.time > 0) use.under_way_s = use.under_way_s.value_or(0) + round_seconds(kind.time);
  }
  // A run from before there were exchanges has only the calls.
  for (const format::Cell& cell : catalog.cells) {
    const format::Name& name = catalog.name_of_site(cell.site);
    const format::Sums& total = catalog.totals[cell.id];
    if (catalog.communicators.size() > 0 || name.domain != Domain::nccl ||
        (cell.object == 0 && total.bytes == 0)) {
      continue;
    }
    use_of(name, cell.object).count += total.count;
    use_of(name, cell.object).bytes += total.bytes;
  }
  std::vector<ExchangeUse> all;
  all.reserve(uses.size());
  for (auto& [key, use] : uses) all.push_back(std::move(use));
  return all;
}

/// The last tick that a snapshot holds, if it holds one.
bool place_at_tick(const Itinerary& itinerary, Snapshot& snapshot) {
  const double tick = std::floor((snapshot.end_s - itinerary.tick_origin_s) / kTickS);
  if (!(tick >= 0 && tick <= UINT32_MAX)) return false;
  snapshot.tick = static_cast<uint32_t>(tick) >> snapshot.sparseness << snapshot.sparseness;
  snapshot.in_call = itinerary.second_of(snapshot.tick) > snapshot.called_s();
  return itinerary.second_of(snapshot.tick) > snapshot.start_s();
}

}  // namespace

RoundReader::RoundReader(const format::Catalog& catalog, Places& places, RunClock clock,
                         double tick_origin_s, ItineraryRoom room, double start_s, double end_s)
    : catalog_(catalog),
      places_(places),
      clock_(clock),
      tick_origin_s_(tick_origin_s),
      room_(room),
      windows_(room.windows_for(start_s, end_s)) {}

RoundReader::Draft* RoundReader::draft_of(uint32_t track) {
  if (track >= format::kMaxGpuDevices && track != format::kHostTrack) return nullptr;
  const auto [draft, is_new] = drafts_.try_emplace(track);
  if (is_new) {
    draft->second.itinerary = {
        .from_s = INFINITY,
        .window_s = windows_.width_s,
        .first_window = windows_.first,
        .tick_origin_s = tick_origin_s_,
        .kinds = {{.call = {.awaits = Awaits::ranks}, .is_collective = true}}};
    draft->second.counts = {0};
  }
  return &draft->second;
}

/// Ranks in different communicators of one size run the same code, so those do not tell it apart.
uint16_t RoundReader::kind_of(Draft& draft, const format::Round& round) {
  std::vector<StepKind>& kinds = draft.itinerary.kinds;
  const auto known = draft.kinds.find({round.after, round.kind});
  if (known != draft.kinds.end()) return known->second;
  if (kinds.size() == kMostRoundKinds) return 0;
  const format::ExchangeKind& after = catalog_.exchanges[round.after];
  const format::ExchangeKind& own = catalog_.exchanges[round.kind];
  const std::string name(catalog_.names[own.name].text);
  const bool is_collective = own.transfer == TransferKind::collective;
  // The size of a message may follow that of its batch.
  const auto size_of = [](const format::ExchangeKind& kind) {
    return kind.transfer == TransferKind::collective ? kind.size : 0;
  };
  const Where gap{.after = std::string(catalog_.names[after.name].text), .before = name};
  kinds.push_back({.gap = {places_.add(gap, format::mix(size_of(after) + 1, size_of(own)))},
                   .call = {places_.add({.call = name}, size_of(own) + 1), Awaits::ranks},
                   .peer = is_collective ? format::kNoPeer : own.peer,
                   .group = catalog_.communicators[own.communicator].context,
                   .is_collective = is_collective});
  draft.counts.push_back(0);
  return draft.kinds[{round.after, round.kind}] = kinds.size() - 1;
}

void RoundReader::read_rounds(const format::Rounds& record, Draft& draft) {
  constexpr uint8_t kSparsestRounds = 24;
  Itinerary& itinerary = draft.itinerary;
  std::vector<Snapshot>& kept = itinerary.snapshots;
  double end_s = clock_.seconds(record.origin);
  for (const format::Round& round : record.rounds) {
    const double work_s = round_seconds(round.work), wait_s = round_seconds(round.wait);
    Snapshot snapshot{
        .end_s = end_s += round_seconds(round.hole) + work_s + wait_s,
        .gap_s = static_cast<float>(work_s),
        .call_s = static_cast<float>(wait_s),
        .kind = kind_of(draft, round),
        .sparseness = std::clamp<uint8_t>(record.sparseness, draft.sparseness, kSparsestRounds)};
    if (place_at_tick(itinerary, snapshot) && (kept.empty() || snapshot.tick > kept.back().tick))
      kept.push_back(snapshot);
  }
  while (kept.size() > room_.snapshots && draft.sparseness < kSparsestRounds) {
    ++draft.sparseness;
    std::vector<Snapshot> fewer;
    for (Snapshot each : kept) {
      each.sparseness = std::max(each.sparseness, draft.sparseness);
      if (place_at_tick(itinerary, each)) fewer.push_back(each);
    }
    kept = std::move(fewer);
  }
}

void RoundReader::read_sums(const format::RoundSums& record, Draft& draft) {
  Itinerary& itinerary = draft.itinerary;
  const double start_s = clock_.seconds(record.begin);
  const double end_s = std::max(start_s, clock_.seconds(record.end));
  itinerary.from_s = std::min(itinerary.from_s, start_s);
  itinerary.until_s = std::max(itinerary.until_s, end_s);
  const auto add = [&](const Code& code, double time_s, double count) {
    const bool has_room = draft.rows.size() < room_.codes || draft.rows.contains(code.place);
    const uint64_t place = has_room ? code.place : 0;
    const auto [row, is_new] = draft.rows.try_emplace(
        place != 0 ? place : static_cast<uint64_t>(code.awaits), itinerary.codes.size());
    if (is_new)
      itinerary.codes.push_back({place, code.awaits, 0, std::vector<Spent>(windows_.count)});
    std::vector<Spent>& windows = itinerary.codes[row->second].windows;
    windows_.spread(start_s, end_s, [&](size_t window, double share) {
      windows[window].time_s += share * time_s;
      windows[window].count += share * count;
    });
  };
  for (const format::Round& sum : record.sums) {
    const uint16_t kind = kind_of(draft, sum);
    add(itinerary.kinds[kind].gap, round_seconds(sum.work), sum.count);
    add(itinerary.kinds[kind].call, round_seconds(sum.wait), sum.count);
    draft.counts[kind] += sum.count;
    draft.rounds += sum.count;
  }
}

bool RoundReader::read(const format::RawRecord& record) {
  if (const auto rounds = record.as<format::Rounds>()) {
    if (Draft* draft = draft_of(rounds->track)) read_rounds(*rounds, *draft);
  } else if (const auto sums = record.as<format::RoundSums>()) {
    if (Draft* draft = draft_of(sums->track)) read_sums(*sums, *draft);
  } else {
    return false;
  }
  return true;
}

ProcessExchanges RoundReader::finish() {
  ProcessExchanges found{.uses = exchange_uses(catalog_)};
  std::ranges::copy_if(catalog_.communicators, std::back_inserter(found.communicators),
                       &format::Communicator::id);
  for (const format::ExchangeKind& kind : catalog_.exchanges) {
    const format::Communicator& over = catalog_.communicators[kind.communicator];
    // A thread waits for Gloo's messages in a call of Gloo's.
    const bool is_shown = over.domain == Domain::gloo && kind.transfer != TransferKind::collective;
    found.waited_s += round_seconds(kind.waited);
    found.waited_elsewhere_s += is_shown ? 0 : round_seconds(kind.waited);
    if (kind.transfer != TransferKind::send || kind.count == 0) continue;
    found.sent.push_back({over.context, {0, kind.peer, kind.count, kind.bytes}});
  }
  const auto most =
      std::ranges::max_element(drafts_, {}, [](const auto& each) { return each.second.rounds; });
  if (most == drafts_.end() || most->second.rounds == 0) return found;
  Itinerary& itinerary = found.rounds.emplace(std::move(most->second.itinerary));
  describe_kinds(itinerary, most->second.counts);
  std::set<uint32_t> groups;
  for (const format::Communicator& each : found.communicators) groups.insert(each.context);
  itinerary.groups.assign(groups.begin(), groups.end());
  return found;
}

}  // namespace lagline::analysis

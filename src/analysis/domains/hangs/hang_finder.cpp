// Follows the waiting of a job that stands still to its end.
#include <fmt/format.h>

#include <set>

#include "analysis/base/wording.h"
#include "analysis/domains/hangs/ledgers.h"
#include "analysis/domains/hangs/stand_extension.h"
#include "analysis/job/endings.h"

namespace lagline::analysis {
namespace {

using format::ThreadStand;
using State = Party::State;
using Stands = std::vector<const ProcessStand*>;

constexpr size_t kMostReasons = 4;
/// A launcher ends all ranks of a job within so long.
constexpr double kEndingS = 3;

double end_s_of(const ProcessStand& stand) { return stand.rank.start_s + stand.rank.wall_s; }

bool has_no_end(const ProcessStand* stand) {
  return stand->rank.running || stand->rank.ended == "unknown";
}

/// A launch at its last moment. If it has ended, that is just before it was stopped.
class LastMoment {
 public:
  explicit LastMoment(const Stands& ranks) : goes_on_(std::ranges::any_of(ranks, has_no_end)) {
    for (const ProcessStand* rank : ranks) time_s_ = std::max(time_s_, end_s_of(*rank));
  }

  /// Absent if it lives.
  std::optional<State> absence_of(const ProcessStand& stand) const {
    const double before_s = time_s_ - end_s_of(stand);
    if (has_no_end(&stand)) {
      return before_s > format::kLongestSilenceS ? std::optional(State::silent) : std::nullopt;
    }
    return goes_on_ || before_s > kEndingS || stand.rank.ended_normally ? std::optional(State::gone)
                                                                        : std::nullopt;
  }

 private:
  bool goes_on_;
  double time_s_ = 0;
};

Party absent_party(const ProcessStand& stand, State state) {
  return {.stand = &stand,
          .state = state,
          .doing = state == State::silent ? "silent: its host has stopped writing"
                                          : "gone: " + stand.rank.ended};
}

std::vector<int> ranks_where(std::span<const Party> parties, auto&& test) {
  std::vector<int> ranks;
  for (const Party& party : parties) {
    if (test(party)) ranks.push_back(party.rank());
  }
  return ranks;
}

void find_culprits(std::span<const Party> parties, const Ledgers& ledgers, Hang& hang) {
  std::map<int, const std::vector<int>*> waits;
  std::set<int> awaited;
  bool awaits_anybody = false;
  for (const Party& party : parties) {
    if (party.state != State::waits) continue;
    waits[party.rank()] = party.awaited.get();
    awaited.insert(party.awaited->begin(), party.awaited->end());
    awaits_anybody = awaits_anybody || party.awaited->empty();
  }
  const auto holds_up = [&](const Party& party) {
    if (waits.empty()) return party.state == State::stuck;
    if (party.state == State::waits) return false;
    // Whom a GPU waits for is known only as far as the hosts have got.
    const bool has_left = party.state == State::gone && party.stand->rank.ended_normally;
    return awaited.contains(party.rank()) || (!has_left && party.state != State::sleeps) ||
           (awaits_anybody && awaited.empty());
  };
  const std::vector<Ledgers::Mismatch> mismatches = ledgers.mismatches();
  for (const Ledgers::Mismatch& each : mismatches) hang.reasons.push_back(each.text);
  if (hang.culprits = ranks_where(parties, holds_up); !hang.culprits.empty()) {
    hang.kind = Hang::Kind::straggler;
  } else if (!mismatches.empty()) {
    std::tie(hang.kind, hang.culprits) = std::pair(Hang::Kind::mismatch, mismatches[0].odd_ranks);
  } else if (hang.culprits = ranks_in_rings(waits); !hang.culprits.empty()) {
    hang.kind = Hang::Kind::deadlock;
  } else {
    // Each of these has begun all that its fellows have, so it is its GPU that does not go on.
    hang.culprits = ranks_where(parties, [&](const Party& party) {
      return party.waits_for_gpu() && party.awaited->empty() &&
             (awaited.empty() || awaited.contains(party.rank()));
    });
    hang.kind = hang.culprits.empty() ? Hang::Kind::unknown : Hang::Kind::gpu;
  }
}

void add_reasons(std::span<const Party> parties, const Ledgers& ledgers, Hang& hang) {
  const bool tells_lag = hang.reasons.empty();
  for (const Party& party : parties) {
    if (hang.reasons.size() >= kMostReasons) break;
    if (!std::ranges::binary_search(hang.culprits, party.rank())) continue;
    for (const std::string& detail : party.details) {
      hang.reasons.push_back(
          parties.size() > 1 ? fmt::format("on rank {}, {}", party.rank(), detail) : detail);
    }
    std::string lag = tells_lag ? ledgers.lag_text(party) : "";
    if (!lag.empty()) hang.reasons.push_back(std::move(lag));
  }
  hang.reasons.resize(std::min(hang.reasons.size(), 2 * kMostReasons));
}

void add_groups(std::span<const Party> parties, Hang& hang) {
  std::map<std::string, size_t> indices;
  std::vector<std::set<int>> awaited;
  for (const Party& party : parties) {
    const bool is_culprit = std::ranges::binary_search(hang.culprits, party.rank());
    std::string key = fmt::format("{}\n{}", is_culprit, party.doing);
    for (const Frame& frame : party.where.stack)
      key += fmt::format("\n{}:{}", frame.function, frame.line);
    // In a ring, whom each waits for is the point.
    if (is_culprit && hang.culprits.size() <= kMostReasons && !party.awaited->empty())
      key += fmt::format("\n{}", party.awaited->front());
    const auto [at, is_new] = indices.try_emplace(std::move(key), hang.groups.size());
    if (is_new) hang.groups.push_back({{}, party.doing, {}, party.where, is_culprit});
    awaited.resize(hang.groups.size());
    hang.groups[at->second].ranks.push_back(party.rank());
    awaited[at->second].insert(party.awaited->begin(), party.awaited->end());
  }
  for (size_t i = 0; i < awaited.size(); ++i)
    hang.groups[i].awaited.assign(awaited[i].begin(), awaited[i].end());
  std::ranges::stable_sort(hang.groups, {}, [](const HangGroup& group) {
    return std::pair(!group.has_culprit, group.ranks.size());
  });
}

/// Whatever may be work, however slow, counts.
std::string objection_of(const Party& party, const Hang& hang) {
  if (party.state == State::silent) return "may still be at work";
  if (party.state == State::gone) return "";
  if (party.state == State::works) return "is " + party.doing;
  for (const StandingThread& thread : party.stand->threads) {
    if (thread.state == SampleState::file || thread.has(ThreadStand::kMovesData) ||
        (thread.role == Role::io && thread.domain == Domain::mpi))
      return "may be reading or writing";
  }
  const bool may_run_kernel = party.waits_for_gpu() && party.awaited->empty() &&
                              (hang.kind == Hang::Kind::gpu || party.stand->communicators.empty());
  return may_run_kernel ? "may be computing on its GPU" : "";
}

void weigh_ending(std::span<const Party> parties, const Stands& helpers, Hang& hang) {
  hang.idle_s = hang.still_s;
  for (const Party& party : parties) {
    const std::string objection = hang.objection.empty() ? objection_of(party, hang) : "";
    if (!objection.empty()) hang.objection = fmt::format("rank {} {}", party.rank(), objection);
    if (party.state == State::gone) continue;
    for (const StandingThread& thread : party.stand->threads)
      hang.idle_s = std::min(hang.idle_s, thread.idle_s);
  }
  for (const ProcessStand* helper : helpers) {
    // A launcher, such as torchrun's agent, keeps looking after its ranks.
    if (helper->rank.rank < 0 && parties.size() > 1) continue;
    hang.idle_s = std::min(hang.idle_s, helper->pulse.idle_ms / 1000.0);
    if (helper->pulse.idle_ms == 0 && hang.objection.empty())
      hang.objection = fmt::format("its process {} is at work", helper->rank.pid);
  }
}

std::optional<Hang> find_hang(const Stands& ranks, const Stands& all_helpers) {
  const LastMoment moment(ranks);
  format::JobPulse pulse;
  Stands helpers;
  std::map<int, Stands> helpers_by_rank;
  for (const ProcessStand* helper : all_helpers) {
    if (moment.absence_of(*helper)) continue;
    pulse.add(helper->pulse);
    helpers.push_back(helper);
    helpers_by_rank[helper->rank.rank].push_back(helper);
  }
  for (const ProcessStand* rank : ranks) {
    if (!moment.absence_of(*rank)) pulse.add(rank->pulse);
  }
  if (pulse.standstill_ms() < format::kLeastStandstillMs) return std::nullopt;

  std::vector<Party> parties;
  parties.reserve(ranks.size());
  for (const ProcessStand* rank : ranks) {
    const std::optional<State> absence = moment.absence_of(*rank);
    parties.push_back(absence ? absent_party(*rank, *absence)
                              : party_of(*rank, helpers_by_rank[rank->rank.rank]));
  }
  const auto has = [&](State state) {
    return std::ranges::count(parties, state, &Party::state) > 0;
  };
  const bool is_stuck =
      has(State::stuck) && !has(State::works) && pulse.idle_ms >= format::kLeastStandstillMs;
  if (!has(State::waits) && !is_stuck) return std::nullopt;

  Ledgers ledgers(parties);
  for (Party& party : parties) {
    if (party.state == State::waits) party.awaited = ledgers.awaited_by(party);
  }
  Hang hang{.still_s = (has(State::waits) ? pulse.standstill_ms()
                                          : std::min(pulse.idle_ms, pulse.still_ms)) /
                       1000.0,
            .step = ranks.front()->rank.step};
  find_culprits(parties, ledgers, hang);
  add_reasons(parties, ledgers, hang);
  add_groups(parties, hang);
  weigh_ending(parties, helpers, hang);
  return hang;
}

}  // namespace

void conclude_hang(Result& result) {
  Standstill& standstill = result.standstill;
  const auto stands = std::exchange(standstill.stands, {});
  if (!standstill.is_known) return;
  // Of several launches, the latest that hangs.
  for (int step = result.steps; step-- > 0 && !standstill.hang;) {
    Stands ranks, helpers;
    for (const auto& stand : stands) {
      if (stand->is_rank && stand->rank.step == step) ranks.push_back(stand.get());
      if (!stand->is_rank) helpers.push_back(stand.get());
    }
    if (!ranks.empty()) standstill.hang = find_hang(ranks, helpers);
  }
  if (!standstill.hang) return;
  const Hang& hang = *standstill.hang;
  const bool is_ring = hang.kind == Hang::Kind::deadlock || hang.kind == Hang::Kind::mismatch;
  if (hang.kind == Hang::Kind::deadlock) result.deadlocked_ranks = hang.culprits;
  if (!is_ring && result.ranks.size() > 1) result.awaited_ranks = hang.culprits;
}

}  // namespace lagline::analysis

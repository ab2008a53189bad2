// Follows the waiting of a job that stands still to its end.
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "analysis/base/wording.h"
#include "analysis/domains/hangs/ledgers.h"
#include "analysis/domains/hangs/objections.h"
#include "analysis/domains/hangs/stand_extension.h"
#include "analysis/job/endings.h"

namespace lagline::analysis {
namespace {

using State = Party::State;

constexpr size_t kMostReasons = 4;
/// A launcher ends all ranks of a job within so long.
constexpr double kEndingS = 3;

double end_s_of(const ProcessStand& stand) { return stand.rank.start_s + stand.rank.wall_s; }

/// A launch at its last moment. If it has ended, that is just before it was stopped.
class LastMoment {
 public:
  explicit LastMoment(const Stands& ranks)
      : goes_on_(std::ranges::any_of(ranks, [](auto* each) { return each->rank.is_unended(); })) {
    for (const ProcessStand* rank : ranks) time_s_ = std::max(time_s_, end_s_of(*rank));
  }

  bool goes_on() const { return goes_on_; }
  double time_s() const { return time_s_; }
  /// Absent if it lives.
  std::optional<State> absence_of(const ProcessStand& stand) const {
    const double before_s = time_s_ - end_s_of(stand);
    if (stand.rank.is_unended()) {
      return before_s > format::kLongestSilenceS ? std::optional(State::silent) : std::nullopt;
    }
    return goes_on_ || before_s > kEndingS || stand.rank.ended_normally ? std::optional(State::gone)
                                                                        : std::nullopt;
  }

 private:
  bool goes_on_;
  double time_s_ = 0;
};

Party absent_party(const ProcessStand& stand, State state, double gone_s) {
  return {.stand = &stand,
          .state = state,
          .doing = state == State::silent ? "silent: its host has stopped writing"
                                          : "gone: " + stand.rank.ended,
          .gone_s = gone_s};
}

/// The ranks of the job's other launches. One that has ended may have worked until then.
std::vector<Party> bystanders(const Stands& others, const LastMoment& moment) {
  std::vector<Party> parties;
  for (const ProcessStand* other : others) {
    const double gone_s = std::max(moment.time_s() - end_s_of(*other), 0.0);
    parties.push_back(other->rank.is_unended() ? party_of(*other, {})
                                               : absent_party(*other, State::gone, gone_s));
  }
  return parties;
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

std::optional<Hang> find_hang(const Stands& ranks, const Stands& all_helpers,
                              const Stands& others) {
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
    parties.push_back(absence ? absent_party(*rank, *absence, moment.time_s() - end_s_of(*rank))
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
            .step = ranks.front()->rank.step,
            .goes_on = moment.goes_on()};
  find_culprits(parties, ledgers, hang);
  add_reasons(parties, ledgers, hang);
  add_groups(parties, hang);
  weigh_ending(parties, helpers, bystanders(others, moment), hang);
  return hang;
}

/// What a script has started since its last rank ended, and still ran at the last moment.
Stands later_steps(std::span<const std::shared_ptr<const ProcessStand>> stands) {
  constexpr double kClockSlackS = 0.5;
  double end_s = 0;
  for (const auto& stand : stands) {
    if (stand->is_rank)
      end_s = std::max(end_s, stand->rank.is_unended() ? INFINITY : end_s_of(*stand));
  }
  Stands later;
  for (const auto& stand : stands) {
    if (!stand->is_rank && stand->rank.start_s > end_s - kClockSlackS) later.push_back(stand.get());
  }
  std::erase_if(later,
                [moment = LastMoment(later)](auto* each) { return moment.absence_of(*each); });
  return later;
}

/// The first of them that does not merely wait for a child is judged as a lone rank would be.
std::optional<Hang> find_hang_without_ranks(Stands processes) {
  const auto first = std::ranges::find_if(processes, [](const ProcessStand* each) {
    return each->threads.empty() || each->threads[0].state != SampleState::child;
  });
  if (first == processes.end()) return std::nullopt;
  const ProcessStand* lone = *first;
  processes.erase(first);
  std::optional<Hang> hang = find_hang({lone}, processes, {});
  if (!hang) return std::nullopt;
  hang->process =
      fmt::format("{} (pid {})", std::filesystem::path(lone->rank.executable).filename().string(),
                  lone->rank.pid);
  hang->culprits.clear();
  hang->groups[0].ranks.clear();
  return hang;
}

}  // namespace

void conclude_hang(Result& result) {
  Standstill& standstill = result.standstill;
  const auto stands = std::exchange(standstill.stands, {});
  if (!standstill.is_known) return;
  // Of several launches, the latest that hangs; and one that has ended only if no other does.
  for (int step = result.steps; step-- > 0 && !(standstill.hang && standstill.hang->goes_on);) {
    Stands ranks, helpers, others;
    for (const auto& stand : stands) {
      (!stand->is_rank            ? helpers
       : stand->rank.step == step ? ranks
                                  : others)
          .push_back(stand.get());
    }
    std::optional<Hang> hang = ranks.empty() ? std::nullopt : find_hang(ranks, helpers, others);
    if (hang && (hang->goes_on || !standstill.hang)) standstill.hang = std::move(hang);
  }
  if (std::optional<Hang> hang = find_hang_without_ranks(later_steps(stands))) {
    standstill.hang = std::move(hang);
    return;
  }
  if (!standstill.hang) return;
  Hang& hang = *standstill.hang;
  if (!result.missing_ranks.empty()) {
    hang.objection =
        fmt::format("{} left no record, and may be at work", ranks_text(result.missing_ranks));
    hang.reasons.push_back(hang.objection);
  }
  const bool is_ring = hang.kind == Hang::Kind::deadlock || hang.kind == Hang::Kind::mismatch;
  if (hang.kind == Hang::Kind::deadlock) result.deadlocked_ranks = hang.culprits;
  if (!is_ring && result.ranks.size() > 1) result.awaited_ranks = hang.culprits;
}

}  // namespace lagline::analysis

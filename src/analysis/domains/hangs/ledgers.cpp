#include "analysis/domains/hangs/ledgers.h"

#include <fmt/format.h>

#include <set>

#include "analysis/base/wording.h"
#include "analysis/job/endings.h"

namespace lagline::analysis {
namespace {

using format::Address;
using format::Channel;
using format::TransferKind;

constexpr size_t kMostAwaitedRanks = 64;

/// Of a peer in an MPI job. A blocking call's message is not yet counted in its ledger.
Channel channel_of(const Party& party, TransferKind kind, uint32_t context, int peer) {
  const auto& all = party.stand->channels;
  const auto found = std::ranges::find_if(all, [&](const Channel& each) {
    return each.kind == kind && each.context == context && each.last.peer == peer;
  });
  Channel channel = found != all.end() ? *found : Channel{};
  if (party.waiter == nullptr || context != 0) return channel;
  const Address& open = kind == TransferKind::send ? party.waiter->sent : party.waiter->received;
  if (open.context == 0 || open.peer != peer) return channel;
  ++channel.count;
  channel.marks += Channel::mark_of(open.context, open.tag);
  channel.last = open;
  return channel;
}

const BegunCollective* begun_at(std::span<const BegunCollective> begun, uint32_t sequence) {
  const auto found = std::ranges::find(begun, sequence, &BegunCollective::sequence);
  return found != begun.end() ? &*found : nullptr;
}

/// All that the members must agree on.
std::tuple<std::string_view, int, uint32_t> terms_of(const BegunCollective& each, bool with_size) {
  std::string_view name = each.name;
  if (each.domain == Domain::mpi && name.ends_with("_c")) name.remove_suffix(2);
  const bool has_one_size = each.domain != Domain::gloo || name.ends_with("reduce") ||
                            name.ends_with("broadcast") || name.ends_with("allgather");
  return {name, each.root, with_size && has_one_size ? each.size : 0};
}

/// Two of Gloo's threads may take up two operations in either order.
bool are_swapped(std::span<const BegunCollective> a, std::span<const BegunCollective> b,
                 uint32_t sequence) {
  const auto agree = [&](uint32_t in_a, uint32_t in_b) {
    const BegunCollective *of_a = begun_at(a, in_a), *of_b = begun_at(b, in_b);
    return of_a != nullptr && of_b != nullptr && terms_of(*of_a, true) == terms_of(*of_b, true);
  };
  const auto with = [&](uint32_t other) {
    return agree(sequence, other) && agree(other, sequence);
  };
  const bool is_oldest = sequence == a.front().sequence || sequence == b.front().sequence;
  return with(sequence - 1) || with(sequence + 1) || (is_oldest && sequence > 1);
}

std::string calls_text(const std::vector<int>& ranks, const BegunCollective& own,
                       const BegunCollective& other) {
  std::string text =
      fmt::format("{} call{} {}", ranks_text(ranks), ranks.size() == 1 ? "s" : "", own.name);
  if (own.name != other.name) return text;
  if (own.root != other.root) return text + fmt::format(" with root {}", own.root);
  return text + fmt::format(" with {} {}", count_text(own.size),
                            own.domain == Domain::mpi ? "elements" : "bytes");
}

}  // namespace

Ledgers::Ledgers(std::span<const Party> parties) : parties_(parties) {
  for (const Party& party : parties) {
    for (const format::Communicator& each : party.stand->communicators) {
      Group& group = groups_[each.context];
      group.domain = each.domain;
      group.members[party.rank()].party = &party;
      group.world_ranks.try_emplace(each.rank >= 0 ? each.rank : group.world_ranks.size(),
                                    party.rank());
    }
    // The ledger of one that has gone is from its last standstill, if it had any.
    if (party.state == Party::State::gone || party.state == Party::State::silent) continue;
    for (std::span<const BegunCollective> rest = party.stand->collectives; !rest.empty();) {
      const size_t count = std::ranges::count(rest, rest[0].context, &BegunCollective::context);
      Group& group = groups_[rest[0].context];
      group.domain = rest[0].domain;
      group.members[party.rank()] = {&party, rest.first(count)};
      rest = rest.subspan(count);
    }
  }
  for (auto& [context, group] : groups_) {
    group.least_count = UINT32_MAX;
    for (const auto& [rank, member] : group.members)
      group.least_count = std::min(group.least_count, member.count());
  }
}

const Party* Ledgers::party_with(int rank) const {
  const auto found = std::ranges::lower_bound(parties_, rank, {}, &Party::rank);
  return found != parties_.end() && found->rank() == rank ? &*found : nullptr;
}

std::vector<int> Ledgers::Group::ranks() const {
  std::vector<int> all;
  all.reserve(members.size());
  for (const auto& [rank, member] : members) all.push_back(rank);
  return all;
}

std::string Ledgers::group_text(uint32_t context) const {
  const std::vector<int> ranks = groups_.at(context).ranks();
  const bool has_twin = std::ranges::any_of(groups_, [&](const auto& other) {
    return other.first != context && other.second.members.size() == ranks.size() &&
           other.second.ranks() == ranks;
  });
  return has_twin ? fmt::format("communicator {} of {}", context_text(context), ranks_text(ranks))
                  : "a communicator of " + ranks_text(ranks);
}

Ledgers::Awaited Ledgers::absent_from_call(const Party& party) {
  const StandingThread& own = *party.waiter;
  const auto [context, sequence] = own.context_and_sequence.value_or(std::pair(0U, 0U));
  Awaited& known = known_[{context, sequence, own.group, own.call}];
  if (known) return known;
  std::vector<int> absent;
  for (const Party& other : parties_) {
    if (own.role != Role::setup && !is_member(own.members, other.rank())) continue;
    const StandingThread* there = other.waiter;
    const bool is_there = there != nullptr && there->call == own.call &&
                          there->group == own.group &&
                          (!there->context_and_sequence || context == 0 ||
                           there->context_and_sequence == own.context_and_sequence);
    const std::map<int, Member>& members = groups_[context].members;
    const auto member = members.find(other.rank());
    const BegunCollective* begun =
        member != members.end() ? begun_at(member->second.begun, sequence) : nullptr;
    const bool has_been = (begun != nullptr && begun->name == own.call) ||
                          (member != members.end() && member->second.count() > sequence);
    if (!is_there && !has_been && absent.size() < kMostAwaitedRanks) absent.push_back(other.rank());
  }
  return known = std::make_shared<std::vector<int>>(std::move(absent));
}

Ledgers::Awaited Ledgers::behind(uint32_t context, uint32_t count) {
  Awaited& known = known_[{context, count, 0, ""}];
  if (known) return known;
  std::vector<int> ranks;
  for (const auto& [rank, member] : groups_[context].members) {
    if (member.count() < count && ranks.size() < kMostAwaitedRanks) ranks.push_back(rank);
  }
  return known = std::make_shared<std::vector<int>>(std::move(ranks));
}

/// The members whose GPUs have not come to this collective, although their hosts have begun it: an
/// earlier one, which cannot end, stands before it.
Ledgers::Awaited Ledgers::held_back(uint32_t context, uint32_t count) {
  Awaited& known = known_[{context, count, 1, ""}];
  if (known) return known;
  std::vector<int> ranks;
  for (const auto& [rank, member] : groups_[context].members) {
    const BegunCollective* own = begun_at(member.begun, count);
    const auto blocks_it = [&](const BegunCollective& each) {
      return each.domain == Domain::nccl && static_cast<int32_t>(own->order - each.order) > 0 &&
             each.sequence > groups_[each.context].least_count;
    };
    if (own != nullptr && ranks.size() < kMostAwaitedRanks &&
        std::ranges::any_of(member.party->stand->collectives, blocks_it))
      ranks.push_back(rank);
  }
  return known = std::make_shared<std::vector<int>>(std::move(ranks));
}

/// Of NCCL's and Gloo's.
std::vector<int> Ledgers::missing_messages(const Party& party) const {
  std::vector<int> peers;
  for (const Channel& own : party.stand->channels) {
    const auto group = groups_.find(own.context);
    if (own.context == 0 || group == groups_.end()) continue;
    const std::map<int, int>& world_ranks = group->second.world_ranks;
    const auto self =
        std::ranges::find(world_ranks, party.rank(), &std::pair<const int, int>::second);
    const auto peer = world_ranks.find(own.last.peer);
    const Party* other = peer != world_ranks.end() ? party_with(peer->second) : nullptr;
    if (other == nullptr || self == world_ranks.end()) continue;
    const TransferKind kind =
        own.kind == TransferKind::send ? TransferKind::receive : TransferKind::send;
    if (channel_of(*other, kind, own.context, self->first).count < own.count)
      peers.push_back(other->rank());
  }
  return peers;
}

Ledgers::Awaited Ledgers::awaited_by(const Party& party) {
  const StandingThread& own = *party.waiter;
  const bool is_mpi = own.domain == Domain::mpi;
  if (own.role == Role::setup || (is_mpi && own.role == Role::collective))
    return absent_from_call(party);
  std::set<int> ranks;
  for (const int peer : is_mpi ? own.peers : missing_messages(party)) {
    if (peer >= 0) ranks.insert(peer);
  }
  for (const auto& [context, group] : groups_) {
    const auto member = group.members.find(party.rank());
    // An MPI call with peers waits for no collective.
    if (member == group.members.end() || (is_mpi && !own.peers.empty()) ||
        (group.domain == Domain::mpi) != is_mpi ||
        (group.domain == Domain::gloo) != (own.domain == Domain::gloo))
      continue;
    const Awaited late = behind(context, member->second.count());
    ranks.insert(late->begin(), late->end());
  }
  for (const auto& [context, group] : groups_) {
    const auto member = group.members.find(party.rank());
    if (!ranks.empty() || !party.waits_for_gpu() || group.domain != Domain::nccl ||
        member == group.members.end())
      continue;
    const Awaited late = held_back(context, member->second.count());
    std::ranges::remove_copy(*late, std::inserter(ranks, ranks.end()), party.rank());
  }
  return std::make_shared<std::vector<int>>(ranks.begin(), ranks.end());
}

std::optional<Ledgers::Mismatch> Ledgers::mismatch_in(uint32_t context, const Group& group) const {
  std::set<uint32_t> sequences, open;
  for (const auto& [rank, member] : group.members) {
    for (const BegunCollective& each : member.begun) sequences.insert(each.sequence);
    const StandingThread* waiter = member.party->waiter;
    if (waiter != nullptr && waiter->context_and_sequence &&
        waiter->context_and_sequence->first == context)
      open.insert(waiter->context_and_sequence->second);
  }
  const bool all_wait = std::ranges::all_of(group.members, [](const auto& each) {
    return each.second.party->state == Party::State::waits;
  });
  for (const uint32_t sequence : sequences) {
    struct Faction {
      std::vector<int> ranks;
      const Member* member = nullptr;
    };
    // MPI's counts may differ where its datatypes do, so they are blamed only if nobody is late.
    const bool with_size = group.domain != Domain::mpi ||
                           (open.contains(sequence) && all_wait && group.least_count >= sequence);
    std::map<std::tuple<std::string_view, int, uint32_t>, Faction> sides;
    for (const auto& [rank, member] : group.members) {
      const BegunCollective* begun = begun_at(member.begun, sequence);
      if (begun == nullptr) continue;
      Faction& side = sides[terms_of(*begun, with_size)];
      side.ranks.push_back(rank);
      side.member = &member;
    }
    if (sides.size() < 2) continue;
    std::vector<Faction> by_size;
    by_size.reserve(sides.size());
    for (auto& [terms, side] : sides) by_size.push_back(std::move(side));
    std::ranges::sort(by_size, {},
                      [](const Faction& s) { return std::pair(s.ranks.size(), s.ranks[0]); });
    const Faction &odd = by_size.front(), &usual = by_size.back();
    if (group.domain == Domain::gloo &&
        are_swapped(odd.member->begun, usual.member->begun, sequence))
      continue;
    const BegunCollective& a = *begun_at(odd.member->begun, sequence);
    const BegunCollective& b = *begun_at(usual.member->begun, sequence);
    std::set<int> ranks(odd.ranks.begin(), odd.ranks.end());
    if (odd.ranks.size() == usual.ranks.size())
      ranks.insert(usual.ranks.begin(), usual.ranks.end());
    return Mismatch{{ranks.begin(), ranks.end()},
                    fmt::format("as collective number {} on {}, {}, but {}", count_text(sequence),
                                group_text(context), calls_text(odd.ranks, a, b),
                                calls_text(usual.ranks, b, a))};
  }
  return std::nullopt;
}

std::optional<Ledgers::Mismatch> Ledgers::mismatch_between(const Party& receiver,
                                                           const Party& sender) const {
  const Channel wanted = channel_of(receiver, TransferKind::receive, 0, sender.rank());
  const Channel sent = channel_of(sender, TransferKind::send, 0, receiver.rank());
  const bool is_blocking = receiver.waiter != nullptr && receiver.waiter->received.context != 0 &&
                           receiver.waiter->received.peer == sender.rank();
  const bool last_differs =
      wanted.last.context != sent.last.context || wanted.last.tag != sent.last.tag;
  if (wanted.count == 0 ||
      (sent.count == wanted.count ? sent.marks == wanted.marks
                                  : sent.count < wanted.count || !is_blocking || !last_differs)) {
    return std::nullopt;
  }
  const std::string how =
      !last_differs ? "whose tag or communicator differs from that of the one that it sent"
      : wanted.last.context != sent.last.context
          ? "on another communicator than the one on which it sent"
          : fmt::format("with tag {}, but it sent one with tag {}", wanted.last.tag, sent.last.tag);
  const auto [low, high] = std::minmax({receiver.rank(), sender.rank()});
  return Mismatch{low == high ? std::vector{low} : std::vector{low, high},
                  fmt::format("rank {} expects a message from rank {} {}", receiver.rank(),
                              sender.rank(), how)};
}

std::vector<Ledgers::Mismatch> Ledgers::mismatches() const {
  std::vector<Mismatch> all;
  for (const auto& [context, group] : groups_) {
    if (auto mismatch = mismatch_in(context, group)) all.push_back(std::move(*mismatch));
  }
  std::set<std::pair<const Party*, const Party*>> pairs;
  for (const Party& party : parties_) {
    const StandingThread* waiter = party.waiter;
    if (waiter == nullptr || waiter->domain != Domain::mpi || waiter->role != Role::exchange)
      continue;
    for (const int peer : *party.awaited) {
      const Party* other = party_with(peer);
      // One that does something else may yet send or receive what is missing.
      if (other != nullptr && other->state == Party::State::waits)
        pairs.insert({{&party, other}, {other, &party}});
    }
  }
  for (const auto& [receiver, sender] : pairs) {
    if (auto mismatch = mismatch_between(*receiver, *sender)) all.push_back(std::move(*mismatch));
  }
  return all;
}

std::string Ledgers::lag_text(const Party& party) const {
  if (party.state == Party::State::gone || party.state == Party::State::silent) return "";
  std::string text;
  std::pair<uint32_t, uint32_t> worst;
  for (const auto& [context, group] : groups_) {
    const auto own = group.members.find(party.rank());
    if (own == group.members.end()) continue;
    const auto& [rank, first] = *std::ranges::max_element(
        group.members, {}, [](const auto& of) { return of.second.count(); });
    // Of equal lags, that on the busier communicator tells of the steps.
    const std::pair lag(first.count() - own->second.count(), first.count());
    if (lag.first == 0 || lag <= worst) continue;
    worst = lag;
    text = fmt::format(
        "rank {} is {} collective{} behind on {}: it has begun {}, and rank {} has begun {}",
        party.rank(), count_text(lag.first), lag.first > 1 ? "s" : "", group_text(context),
        count_text(own->second.count()), rank, count_text(first.count()));
  }
  return text;
}

}  // namespace lagline::analysis

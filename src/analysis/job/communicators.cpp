#include "analysis/job/communicators.h"

#include <fmt/format.h>

#include "format/launcher.h"

namespace lagline::analysis {
namespace {

/// The first of its largest, since that is the world. Null if it knows its place in none.
const format::Communicator* world_of(const Process& process) {
  const format::Communicator* world = nullptr;
  for (const format::Communicator& each : process.exchanges.communicators) {
    if (each.rank >= 0 && each.size > (world != nullptr ? world->size : 1)) world = &each;
  }
  return world;
}

/// By a rank of the communicator: its world rank.
using Members = std::map<int, int>;
/// By launch and context.
using AllMembers = std::map<std::pair<int, uint32_t>, Members>;

AllMembers find_members(const std::vector<Process>& ranks, Result& result) {
  AllMembers all;
  std::map<std::pair<int, uint32_t>, Communicator> found;
  for (const Process& process : ranks) {
    const Rank& rank = process.rank;
    for (const format::Communicator& own : process.exchanges.communicators) {
      found.try_emplace({rank.step, own.context},
                        Communicator{own.domain, own.context, rank.step, own.size});
      Members& members = all[{rank.step, own.context}];
      // PyTorch keeps the members in their order. A rank of several GPUs has no one place.
      if (own.rank >= 0 || own.size == 0) {
        members.try_emplace(own.rank >= 0 ? own.rank : members.size(), rank.rank);
      } else {
        found[{rank.step, own.context}].ranks.push_back(rank.rank);
      }
    }
  }
  for (auto& [key, communicator] : found) {
    for (const auto& [own, world] : all[key]) communicator.ranks.push_back(world);
    result.communicators.push_back(std::move(communicator));
  }
  return all;
}

void translate_peers(Process& process, const AllMembers& all) {
  const auto world_rank = [&](uint32_t context, int peer) {
    const auto members = all.find({process.rank.step, context});
    // Without a context, all communicators look like one.
    return context != 0 && members != all.end() && members->second.contains(peer)
               ? members->second.at(peer)
               : format::kNoPeer;
  };
  for (auto [context, message] : process.exchanges.sent) {
    message.to = world_rank(context, message.to);
    if (message.to >= 0) process.messages.push_back(message);
  }
  for (Side& side : process.sides) {
    if (!side.is_exchange) continue;
    if (side.kind != format::TransferKind::collective) {
      side.peer = world_rank(side.context, side.peer);
    } else if (const auto members = all.find({process.rank.step, side.context});
               side.peer == 0 && members != all.end()) {
      side.peer = members->second.size();
    }
  }
  if (!process.exchanges.rounds) return;
  for (StepKind& kind : process.exchanges.rounds->kinds) {
    if (!kind.is_collective) kind.peer = world_rank(kind.group, kind.peer);
    // With nobody to wait for, all its waiting would pass for transfer.
    const auto members = all.find({process.rank.step, kind.group});
    if (members == all.end() || members->second.size() < 2) kind.group = 0;
  }
}

void note_what_nccl_hid(Result& result) {
  const auto has_any = [&](auto&& test) {
    return std::ranges::any_of(result.communicators, [&](const Communicator& each) {
      return each.domain == Domain::nccl && test(each);
    });
  };
  if (has_any([](const Communicator& each) { return each.context == 0; })) {
    result.notes.emplace_back(
        "some of NCCL's operations have no known communicator, so their peers and who waited for "
        "whom are unavailable; that needs NCCL 2.25.1 or later, and its NVTX ranges");
  } else if (has_any([](const Communicator& each) { return each.size == 0; })) {
    result.notes.emplace_back(
        "NCCL did not tell the ranks' places in its communicators, so they are taken to be in the "
        "order of the job's ranks; that needs a known version of its profiler plugins, from 2.27");
  }
}

}  // namespace

void number_by_communicators(std::vector<Process>& processes) {
  const auto is_spawned = [](const Process& process) {
    const format::Communicator* world = world_of(process);
    return world != nullptr && !process.world_rank &&
           (process.launcher_rank < 0 || world->size > process.launcher_size);
  };
  if (std::ranges::none_of(processes, is_spawned)) return;
  for (Process& process : processes) {
    if (const format::Communicator* world = world_of(process); is_spawned(process)) {
      process.launcher_rank = world->rank;
      process.launcher_size = world->size;
      process.step_name = fmt::format("{}spawned:{}", format::kRecurringStep, process.step_name);
    } else if (world == nullptr) {
      process.launcher_rank = -1;
    }
  }
}

void join_communicators(std::vector<Process>& ranks, Result& result) {
  const AllMembers members = find_members(ranks, result);
  note_what_nccl_hid(result);
  std::map<std::pair<std::string, uint32_t>, ExchangeUse> sums;
  for (Process& process : ranks) {
    translate_peers(process, members);
    for (const ExchangeUse& use : process.exchanges.uses) {
      const ExchangeUse fresh{use.domain, use.context, use.operation};
      ExchangeUse& sum = sums.try_emplace({use.operation, use.context}, fresh).first->second;
      const auto place = std::ranges::lower_bound(sum.ranks, process.rank.rank);
      if (place == sum.ranks.end() || *place != process.rank.rank)
        sum.ranks.insert(place, process.rank.rank);
      sum.count += use.count;
      sum.bytes += use.bytes;
      sum.waited_s += use.waited_s;
      if (use.under_way_s) sum.under_way_s = sum.under_way_s.value_or(0) + *use.under_way_s;
    }
  }
  for (auto& [key, sum] : sums) result.exchanges.push_back(std::move(sum));
  std::ranges::stable_sort(result.exchanges, std::greater(), &ExchangeUse::bytes);
}

}  // namespace lagline::analysis

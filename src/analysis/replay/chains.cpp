#include "analysis/replay/chains.h"

#include <bit>
#include <utility>

#include "analysis/reduce/slices.h"
#include "format/hash.h"

namespace lagline::analysis {

[[gnu::noinline]] void Chains::Origin::move_to_word(uint32_t next) {
  victims[std::exchange(word, next)] |= std::exchange(bits, 0);
}

uint32_t Chains::origin_at(uint32_t rank, uint64_t place) {
  History& history = histories_[rank];
  if (history.last_origin != kNoOrigin && history.last_place == place) return history.last_origin;
  const auto [index, is_new] = origin_indices_.find_or_add(format::mix(place, rank));
  if (is_new) {
    index = origins_.size();
    origins_.push_back({rank, place});
  }
  history.last_place = place;
  return history.last_origin = index;
}

[[gnu::flatten]] void Chains::add_wait(uint32_t rank, uint64_t stretch, int64_t wait_ns,
                                       const Delay& delay) {
  const History& late = histories_[delay.late_rank];
  const int64_t since_ns = std::min(delay.since_ns, delay.arrived_ns - wait_ns);
  Stretch longest_gap, longest_wait;
  int64_t waited_ns = 0;
  for (uint64_t back = 1; back <= std::min<uint64_t>(late.count, kRemembered); ++back) {
    const Stretch& past = late.stretches[(late.count - back) % kRemembered];
    if (past.end_ns <= since_ns) break;
    if (past.start_ns >= delay.arrived_ns) continue;
    if (past.gap_ns > longest_gap.gap_ns) longest_gap = past;
    if (past.end_ns > delay.arrived_ns) continue;
    waited_ns += past.wait_ns;
    if (past.wait_ns > longest_wait.wait_ns) longest_wait = past;
  }
  const int64_t inherited_ns = std::min(wait_ns, waited_ns);
  const int64_t own_ns = wait_ns - inherited_ns;

  Stretch result{
      .wait_ns = wait_ns, .origin = longest_wait.origin, .length = longest_wait.length + 1};
  if (inherited_ns > 0) {
    Origin& origin = origins_[longest_wait.origin];
    origin.indirect_ns += inherited_ns;
    origin.length = std::max(origin.length, result.length);
    if (rank != origin.rank) origin.add_victim(rank);
  }
  if (own_ns > 0) {
    const uint32_t index = origin_at(delay.late_rank, longest_gap.gap_place);
    Origin& origin = origins_[index];
    origin.direct_ns += own_ns;
    origin.length = std::max(origin.length, 1);
    origin.add_victim(rank);
    if (own_ns > origin.longest_ns) {
      origin.longest_ns = own_ns;
      origin.site = delay.site;
    }
    if (own_ns > inherited_ns) result = {.wait_ns = wait_ns, .origin = index, .length = 1};
  }

  History& own = histories_[rank];
  if (own.count - stretch > kRemembered) return;
  Stretch& waiting = own.stretches[stretch % kRemembered];
  waiting.wait_ns = result.wait_ns;
  waiting.origin = result.origin;
  // A delay can circle for ever, but passes through no more ranks than there are.
  waiting.length = std::min<int>(result.length, histories_.size() - 2);
}

std::vector<WaitChain> Chains::chains(const std::vector<int>& ranks, const Places& places,
                                      const SiteIndex& sites) const {
  std::vector<WaitChain> chains;
  for (Origin origin : origins_) {
    origin.move_to_word(0);
    WaitChain& chain = chains.emplace_back();
    chain = {.rank = ranks[origin.rank],
             .where = places.where(origin.place),
             .direct_s = origin.direct_ns * kSecondsPerNs,
             .indirect_s = origin.indirect_ns * kSecondsPerNs,
             .length = origin.length};
    if (const auto site = sites.find(origin.site); site != sites.end()) chain.site = site->second;
    for (auto [word, bits] : origin.victims) {
      for (; bits != 0; bits &= bits - 1)
        chain.victims.push_back(ranks[64 * word + std::countr_zero(bits)]);
    }
  }
  return chains;
}

}  // namespace lagline::analysis

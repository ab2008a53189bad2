#include "analysis/model/memory_profile.h"

#include <algorithm>
#include <map>

namespace lagline::analysis {

std::vector<const SpaceUse*> fullest_spaces(const std::vector<SpaceUse>& all) {
  std::vector<const SpaceUse*> fullest;
  for (const SpaceUse& use : all) {
    const auto known = std::ranges::find(fullest, use.space, &SpaceUse::space);
    if (known == fullest.end()) {
      fullest.push_back(&use);
    } else if (use.peak_bytes > (*known)->peak_bytes) {
      *known = &use;
    }
  }
  std::ranges::stable_sort(fullest, std::greater(), &SpaceUse::peak_bytes);
  return fullest;
}

std::vector<uint64_t> highest_levels(const SpaceUse& use, double end_s, size_t bins) {
  std::vector<uint64_t> highest(bins);
  size_t next = 0;
  for (size_t bin = 0; bin < bins; ++bin) {
    highest[bin] = next > 0 ? use.bytes[next - 1] : 0;
    const double until_s = end_s * (bin + 1) / bins;
    for (; next < use.bytes.size() && (use.times_s[next] < until_s || bin + 1 == bins); ++next) {
      highest[bin] = std::max(highest[bin], use.bytes[next]);
    }
  }
  return highest;
}

std::vector<Leak> leaks_of(const std::vector<SpaceUse>& all) {
  std::vector<Leak> leaks;
  std::map<std::pair<std::string_view, std::string_view>, size_t> index;
  for (const SpaceUse& use : all) {
    if (!use.never_freed) continue;
    for (const ViewUse& view : *use.never_freed) {
      const auto [entry, is_new] = index.try_emplace({use.space, view.label}, leaks.size());
      if (is_new) leaks.push_back({use.space, {view.label}});
      Leak& leak = leaks[entry->second];
      leak.view.count += view.count;
      leak.view.bytes += view.bytes;
      const auto place = std::ranges::lower_bound(leak.ranks, use.rank);
      if (place == leak.ranks.end() || *place != use.rank) leak.ranks.insert(place, use.rank);
    }
  }
  std::ranges::stable_sort(leaks, std::greater(), [](const Leak& leak) { return leak.view.bytes; });
  return leaks;
}

}  // namespace lagline::analysis

#include "analysis/domains/kokkos/memory_extension.h"

#include <algorithm>

#include "format/memory_records.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostViewsListed = 64;
constexpr size_t kMostMemoryPoints = 256;
constexpr std::string_view kOtherViews = "(other)";

struct MemoryPoint {
  double time_s = 0;
  uint64_t bytes = 0;
};

/// Keeps the highest and the last point of each of a number of equal stretches of time.
void thin_out(std::vector<MemoryPoint>& points) {
  if (points.size() <= kMostMemoryPoints) return;
  const double stretch_s =
      (points.back().time_s - points.front().time_s) / (kMostMemoryPoints / 2.0 - 1);
  std::vector<MemoryPoint> kept;
  for (auto first = points.begin(); first != points.end();) {
    const auto end = std::find_if(first + 1, points.end(), [&](const MemoryPoint& point) {
      return point.time_s > first->time_s + stretch_s;
    });
    const auto highest = std::ranges::max_element(first, end, {}, &MemoryPoint::bytes);
    if (highest + 1 != end) kept.push_back(*highest);
    kept.push_back(*(end - 1));
    first = end;
  }
  points = std::move(kept);
}

std::vector<ViewUse> largest_views(std::vector<ViewUse> views) {
  std::erase_if(views, [](const ViewUse& view) { return view.count == 0; });
  std::ranges::stable_sort(views, std::greater(), [](const ViewUse& view) {
    return std::pair(view.label != kOtherViews, view.bytes);
  });
  for (; views.size() > kMostViewsListed; views.pop_back()) {
    ViewUse& rest = views[kMostViewsListed - 1];
    rest = {std::string(kOtherViews), rest.count + views.back().count,
            rest.bytes + views.back().bytes};
  }
  views.shrink_to_fit();
  return views;
}

/// Kokkos ends its tool before it frees its own scratch space, so those frees are never announced.
bool is_kokkos_own(std::string_view label) { return label.starts_with("Kokkos::"); }

class MemoryExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    if (const auto space = record.as<format::MemorySpace>()) {
      if (space->id <= format::kMaxMemorySpaces) spaces_[space->id] = {*space, space->name};
    } else if (const auto view = record.as<format::MemoryView>()) {
      if (view->id <= format::kMaxViews) views_[view->id] = {*view, view->label};
    }
  }

  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    const auto level = record.as<format::MemoryLevel>();
    if (!level || !spaces_.contains(level->space)) return;
    std::vector<MemoryPoint>& points = points_[level->space];
    const double time_s = process.seconds(level->time);
    if (level->high_bytes > level->bytes) {
      points.push_back({process.seconds(level->high_time), level->high_bytes});
    }
    points.push_back({time_s, level->bytes});
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    for (const auto& [id, space] : spaces_) {
      if (space.record.allocations > 0) uses_.push_back(use_of_space(space, process));
    }
    spaces_.clear();
    views_.clear();
    points_.clear();
    return {};
  }

  void carry(Parcel& parcel) override { parcel(uses_); }

  void publish(const Rank& rank, Result& result) override {
    const std::string too_many =
        "a rank had more Kokkos allocations alive than are followed; its memory is a lower bound";
    for (SpaceUse& use : uses_) {
      use.rank = rank.rank;
      if (!rank.ended_normally) use.never_freed.reset();
      if (use.untracked > 0 && std::ranges::find(result.notes, too_many) == result.notes.end()) {
        result.notes.push_back(too_many);
      }
      result.memory.push_back(std::move(use));
    }
  }

 private:
  /// A record whose text outlives its reading.
  template <class Record>
  struct Named {
    Named() = default;
    Named(const Record& read, std::string_view text) : record(read), name(text) {}

    Record record;
    std::string name;
  };

  SpaceUse use_of_space(const Named<format::MemorySpace>& space, const ProcessContext& process) {
    SpaceUse use{.space = space.name,
                 .peak_bytes = space.record.peak_bytes,
                 .peak_s = process.seconds(space.record.peak_time),
                 .allocations = space.record.allocations,
                 .untracked = space.record.untracked};
    std::vector<ViewUse> at_peak;
    std::vector<ViewUse> left;
    for (const auto& [id, view] : views_) {
      if (view.record.space != space.record.id) continue;
      const format::MemoryAmount then = view.record.at_peak(space.record);
      at_peak.push_back({view.name, then.count, then.bytes});
      if (is_kokkos_own(view.name)) continue;
      left.push_back({view.name, view.record.live.count, view.record.live.bytes});
    }
    use.at_peak = largest_views(std::move(at_peak));
    use.never_freed = largest_views(std::move(left));

    std::vector<MemoryPoint>& points = points_[space.record.id];
    thin_out(points);
    for (const MemoryPoint& point : points) {
      use.times_s.push_back(point.time_s);
      use.bytes.push_back(point.bytes);
    }
    return use;
  }

  std::map<uint32_t, Named<format::MemorySpace>> spaces_;
  std::map<uint32_t, Named<format::MemoryView>> views_;
  std::map<uint32_t, std::vector<MemoryPoint>> points_;
  std::vector<SpaceUse> uses_;
};

}  // namespace

std::unique_ptr<Extension> make_memory_extension() { return std::make_unique<MemoryExtension>(); }

}  // namespace lagline::analysis

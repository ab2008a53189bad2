#include "analysis/domains/samples/counter_extension.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "format/sample_records.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostClassesListed = 40;

void add_class(ClassCounts& sum, const ClassCounts& part) {
  sum.count += part.count;
  sum.time_s += part.time_s;
  sum.bytes += part.bytes;
  for (const auto& [name, value] : part.values) sum.values[name] += value;
}

class CounterExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    if (const auto total = record.as<format::CpuCounter>()) {
      if (total->index >= format::kMaxCpuCounters || !std::isfinite(total->value)) return;
      totals_[total->index] = {std::string(total->name), total->value, total->counted_share};
    } else if (const auto cell = record.as<format::CellCounter>()) {
      if (cell->index < format::kMaxCpuCounters && cell->cell <= UINT16_MAX) {
        cells_[cell->cell][cell->index] = *cell;
      }
    }
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    // Whether it is computation, its two sites, its region, and its buckets of size and work.
    using Key = std::tuple<bool, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>;
    std::map<Key, ClassCounts> classes;
    for (const auto& [id, counts] : cells_) {
      const format::Cell& cell = process.catalog().cells[id];
      const format::Sums& sums = process.catalog().totals[id];
      for (const bool is_gap : {true, false}) {
        const format::Time time = is_gap ? sums.gap : sums.call;
        if (time <= 0) continue;
        const auto [entry, is_new] =
            classes.try_emplace({is_gap, is_gap ? cell.from : 0, cell.site, cell.region, cell.size,
                                 is_gap ? cell.work : 0});
        if (is_new) {
          entry->second.where =
              is_gap ? process.where_of_gap(cell) : process.where_of_site(cell.site);
        }
        add_class(entry->second, {.count = sums.count,
                                  .time_s = time * 1e-9,
                                  .bytes = sums.bytes,
                                  .values = values_of(counts, is_gap)});
      }
    }
    for (auto& [key, counts] : classes) classes_.push_back(std::move(counts));
    std::ranges::stable_sort(classes_, std::greater(), &ClassCounts::time_s);
    for (; classes_.size() > kMostClassesListed; classes_.pop_back()) {
      ClassCounts& rest = classes_[kMostClassesListed - 1];
      rest.where = {.call = "(other)"};
      add_class(rest, classes_.back());
    }
    cells_.clear();
    return {};
  }

  void carry(Parcel& parcel) override { parcel(totals_, classes_); }

  void publish(const Rank& rank, Result& result) override {
    for (const auto& [index, total] : totals_) {
      if (total.counted_share > 0) {
        result.counters.push_back({rank.rank, std::nullopt, total.name, std::round(total.value)});
      }
      if (total.counted_share < 1) explain_share(total, rank, result);
    }
    for (ClassCounts& counts : classes_) {
      counts.rank = rank.rank;
      result.class_counts.push_back(std::move(counts));
    }
  }

 private:
  struct Total {
    std::string name;
    double value = 0;
    double counted_share = 0;
  };
  using ByIndex = std::map<uint32_t, format::CellCounter>;

  std::map<std::string, double> values_of(const ByIndex& counts, bool is_gap) const {
    std::map<std::string, double> values;
    for (const auto& [index, count] : counts) {
      const auto total = totals_.find(index);
      const int64_t value = is_gap ? count.gap : count.call;
      if (total != totals_.end() && value >= 0) values[total->second.name] = value;
    }
    return values;
  }

  static void explain_share(const Total& total, const Rank& rank, Result& result) {
    const std::string name = "counter " + total.name;
    auto source = std::ranges::find(result.sources, name, &Source::name);
    if (source == result.sources.end()) source = result.sources.insert(source, {name, true});
    if (!source->reason.empty()) return;
    source->reason =
        total.counted_share > 0
            ? fmt::format(
                  "scaled up, as counters took turns: on rank {} it ran {:.0f}% of the time",
                  rank.rank, std::floor(100 * total.counted_share))
            : fmt::format("unavailable on rank {}: the CPU never had room for it", rank.rank);
  }

  std::map<uint32_t, Total> totals_;
  std::vector<ClassCounts> classes_;
  std::map<uint32_t, ByIndex> cells_;
};

}  // namespace

std::unique_ptr<Extension> make_counter_extension() { return std::make_unique<CounterExtension>(); }

}  // namespace lagline::analysis

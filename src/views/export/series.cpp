#include "views/export/series.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "format/gpu_records.h"
#include "format/timeline_records.h"
#include "views/base/words.h"

namespace lagline::views {
namespace {

class SeriesWalk {
 public:
  SeriesWalk(const Export& job, size_t row, const std::function<void(const SeriesValue&)>& visit)
      : job_(job), row_(row), rank_(job.result.ranks[row]), visit_(visit) {}

  void add_heat(const char* name, float analysis::HeatCell::*field) const {
    const analysis::HeatMap& map = job_.result.heat_map;
    for (size_t bin = 0; bin < map.bins; ++bin) {
      const float share = map.at(row_, bin).*field;
      if (!std::isnan(share)) add(name, "%", ns_of(map.bin_s * bin), std::round(100 * share));
    }
  }

  void add_record(const format::RawRecord& record) {
    if (const auto memory = record.as<format::Memory>()) {
      add("resident memory", "MB", on_run_clock(memory->time), 1e-6 * memory->rss_bytes);
    } else if (const auto witness = record.as<format::Witness>()) {
      add_thread(*witness);
    } else if (const auto slice = record.as<format::GpuSlice>()) {
      const int64_t seen_ns = slice->end - slice->begin - slice->unseen;
      if (seen_ns <= slice->unseen) return;
      add(fmt::format("GPU {} busy", slice->device), "%", on_run_clock(slice->begin),
          100.0 * slice->busy / seen_ns);
    } else if (const auto gpu = record.as<format::GpuWitness>()) {
      const std::string name = fmt::format("GPU {}", gpu->device);
      const int64_t ns = on_run_clock(gpu->time);
      if (gpu->clock_mhz > 0) add(name + " clock", "MHz", ns, gpu->clock_mhz);
      if (gpu->used_bytes > 0) add(name + " memory", "MB", ns, 1e-6 * gpu->used_bytes);
    }
  }

  void add_memory_spaces() const {
    for (const analysis::SpaceUse& use : job_.result.memory) {
      if (use.rank != rank_.rank || !is_during_rank(use.peak_s)) continue;
      for (size_t i = 0; i < use.bytes.size(); ++i) {
        add("Kokkos " + printable(use.space), "MB", ns_of(use.times_s[i]), 1e-6 * use.bytes[i]);
      }
    }
  }

  /// These are known only as sums, so each has one value, at the rank's end.
  void add_totals() const {
    for (const analysis::Counter& counter : job_.result.counters) {
      if (counter.rank != rank_.rank) continue;
      const std::string owner = counter.device ? fmt::format("GPU {} ", *counter.device) : "";
      add(owner + printable(counter.name) + " in all", "", ns_of(rank_.start_s + rank_.wall_s),
          counter.value);
    }
  }

 private:
  static int64_t ns_of(double seconds) { return std::llround(1e9 * seconds); }
  int64_t on_run_clock(format::Time instant) const { return instant + rank_.to_run_ns; }
  /// A script may launch the same rank twice.
  bool is_during_rank(double run_s) const {
    return job_.result.steps <= 1 ||
           (run_s >= rank_.start_s && run_s <= rank_.start_s + rank_.wall_s);
  }

  void add(std::string name, const char* unit, int64_t ns, double value) const {
    if (job_.selection.overlaps(ns, ns)) visit_({std::move(name), unit, ns, value});
  }

  /// A counter that has never moved was not read, and gets no track.
  void add_thread(const format::Witness& witness) {
    if (witness.end <= witness.begin) return;
    for (const auto& [what, count] :
         {std::pair("page faults", uint64_t{witness.minor_faults} + witness.major_faults),
          std::pair("instructions", witness.instructions), std::pair("cycles", witness.cycles),
          std::pair("cache misses", witness.cache_misses),
          std::pair("stalled cycles", witness.stalled_cycles)}) {
      if (count > 0) counted_.emplace(witness.thread, what);
      if (!counted_.contains({witness.thread, what})) continue;
      add(fmt::format("thread {} {}", witness.thread, what), "/s", on_run_clock(witness.begin),
          1e9 * count / (witness.end - witness.begin));
    }
  }

  const Export& job_;
  size_t row_;
  const analysis::Rank& rank_;
  const std::function<void(const SeriesValue&)>& visit_;
  std::set<std::pair<uint32_t, std::string_view>> counted_;
};

}  // namespace

void walk_series(const Export& job, size_t row, const format::ProcessFile& file,
                 const std::function<void(const SeriesValue&)>& visit) {
  SeriesWalk walk(job, row, visit);
  walk.add_heat("speed", &analysis::HeatCell::speed);
  walk.add_heat("waiting", &analysis::HeatCell::wait);
  walk.add_heat("off CPU", &analysis::HeatCell::off_core);
  walk.add_heat("GPU speed", &analysis::HeatCell::gpu_speed);
  file.read(format::Stream::timeline, [&](const auto& record) { walk.add_record(record); });
  walk.add_memory_spaces();
  walk.add_totals();
}

}  // namespace lagline::views

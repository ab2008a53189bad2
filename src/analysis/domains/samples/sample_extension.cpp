#include "analysis/domains/samples/sample_extension.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/domains/samples/sample_places.h"
#include "analysis/reduce/places.h"
#include "format/sample_records.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostFunctionsKept = 48;

/// A sampled address, named after the function that a reader would look for.
Frame frame_of_spot(const ProcessContext& process, uint32_t id) {
  const format::Spot& spot = process.catalog().spots[id];
  const std::string_view path = process.catalog().modules[spot.frame.module].path;
  Frame frame{.module = std::string(path.substr(path.rfind('/') + 1)), .offset = spot.function};
  std::span<const format::Location> locations = process.locate(spot.frame);
  // The compiler folds much of a small program into its main function.
  if (locations.size() > 1 && locations.back().function == "main") {
    const format::Location& inlined = locations[locations.size() - 2];
    if (!inlined.file.starts_with("/usr/")) locations = locations.first(locations.size() - 1);
  }
  if (!locations.empty()) {
    frame.function = locations.back().function;
    frame.file = locations.back().file;
    frame.line = locations.back().line;
  }
  if (frame.function.empty()) {
    frame.function = frame.module.empty() ? "(code in no file)"
                     : spot.function == 0 ? frame.module
                                          : frame.name();
  }
  return frame;
}

class SampleExtension : public Extension {
 public:
  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    if (record.type() != format::Samples::kType) return;
    const format::Samples samples = record.as<format::Samples>().value_or(format::Samples{});
    if (samples.period_ns <= 0) return;
    if (history_.bin_s == 0) history_.bin_s = process.make_lane({}, "").bin_s;
    const double period_s = samples.period_ns * 1e-9;
    const double start_s = process.seconds(samples.begin);
    const double spacing_s = (process.seconds(samples.end) - start_s) / samples.hits.size();
    for (size_t i = 0; i < samples.hits.size(); ++i) {
      const format::Hit& hit = samples.hits[i];
      (hit.in_call ? in_calls_s_ : between_calls_s_) += period_s;
      if (hit.in_call) continue;
      const uint16_t function = count_hit(hit.spot, period_s, process);
      functions_[function].after_s[key_of(hit.site, process.catalog())] += period_s;
      history_.add(start_s + (i + 0.5) * spacing_s, samples.thread, function);
    }
  }

  std::vector<Lane> finish(ProcessContext& /*process*/) override {
    std::vector<uint16_t> order(functions_.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = i;
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return functions_[i].time_s; });
    order.resize(std::min(order.size(), kMostFunctionsKept));
    std::vector<HotFunction> kept;
    kept.reserve(order.size());
    for (const uint16_t i : order) kept.push_back(std::move(functions_[i]));
    functions_ = std::move(kept);
    history_.keep_functions(order);
    return {};
  }

  void carry(Parcel& parcel) override {
    parcel(functions_, history_, between_calls_s_, in_calls_s_);
  }

  void publish(const Rank& rank, Result& result) override {
    SampleProfile& profile = result.samples;
    profile.between_calls_s += between_calls_s_;
    profile.in_calls_s += in_calls_s_;
    for (const HotFunction& own : functions_) {
      const auto [entry, is_new] =
          profile.index.try_emplace({own.frame.module, own.frame.function}, profile.index.size());
      if (is_new) profile.functions.push_back({own.frame});
      HotFunction& sum = profile.functions[entry->second];
      sum.samples += own.samples;
      sum.time_s += own.time_s;
      for (const auto& [site, time_s] : own.after_s) sum.after_s[site] += time_s;
      ++sum.spread.ranks;
      if (own.time_s > sum.spread.max_s) {
        sum.spread = {sum.spread.ranks, rank.rank, own.time_s};
        sum.frame = own.frame;
      }
    }
    for (Incident& incident : result.incidents) {
      if (incident.step == rank.step && !incident.ranks.empty() && incident.ranks[0] == rank.rank) {
        place_by_samples(incident, history_, functions_);
      }
    }
  }

 private:
  struct SeenSpot {
    bool known = false;
    uint16_t function = 0;
    uint64_t samples = 0;
  };

  uint64_t key_of(uint32_t site, const format::Catalog& catalog) {
    const auto [known, is_new] = site_keys_.try_emplace(site);
    if (is_new) {
      // Only its end is recorded without a path.
      const Role role = catalog.name_of_site(site).role;
      const bool is_region = role == Role::region || role == Role::kernel;
      known->second = site_key(catalog, site, is_region && catalog.sites[site].path.empty());
    }
    return known->second;
  }

  /// Returns the function's index.
  uint16_t count_hit(uint32_t id, double period_s, const ProcessContext& process) {
    if (id >= process.catalog().spots.size()) id = 0;
    if (id >= spots_.size()) spots_.resize(id + 1);
    SeenSpot& spot = spots_[id];
    if (!spot.known) {
      Frame frame = frame_of_spot(process, id);
      const auto [entry, is_new] =
          by_name_.try_emplace({frame.module, frame.function}, functions_.size());
      if (is_new) {
        functions_.push_back({std::move(frame)});
        hottest_spots_.push_back(id);
      }
      spot = {true, entry->second};
    }
    HotFunction& function = functions_[spot.function];
    ++function.samples;
    function.time_s += period_s;
    uint32_t& hottest = hottest_spots_[spot.function];
    if (++spot.samples > spots_[hottest].samples) {
      hottest = id;
      function.frame = frame_of_spot(process, id);
    }
    return spot.function;
  }

  std::vector<HotFunction> functions_;
  SampleHistory history_;
  double between_calls_s_ = 0;
  double in_calls_s_ = 0;

  std::vector<SeenSpot> spots_;
  std::map<uint32_t, uint64_t> site_keys_;
  std::vector<uint32_t> hottest_spots_;
  std::map<std::pair<std::string, std::string>, uint16_t> by_name_;
};

}  // namespace

std::unique_ptr<Extension> make_sample_extension() { return std::make_unique<SampleExtension>(); }

void conclude_samples(Result& result) {
  SampleProfile& profile = result.samples;
  profile.index.clear();
  std::ranges::stable_sort(profile.functions, std::greater(), &HotFunction::time_s);
  for (Finding& finding : result.findings) {
    if (finding.kind == "imbalance") place_by_samples(finding, profile, result.ranks.size());
  }
}

}  // namespace lagline::analysis

#include "analysis/domains/samples/sample_extension.h"

#include "analysis/domains/python/python_places.h"
#include "analysis/domains/samples/phase_runs.h"
#include "analysis/domains/samples/sample_reader.h"
#include "analysis/domains/samples/sample_shares.h"

namespace lagline::analysis {
namespace {

class SampleExtension : public Extension {
 public:
  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    if (!reader_) reader_ = std::make_unique<SampleReader>(process);
    reader_->read(record);
  }

  std::vector<Lane> finish(ProcessContext& /*process*/) override {
    if (reader_) own_ = std::exchange(reader_, nullptr)->finish();
    return {};
  }

  void carry(Parcel& parcel) override { parcel(own_); }

  void publish(const Rank& rank, Result& result) override {
    SampleProfile& profile = result.samples;
    profile.between_calls_s += own_.between_calls_s;
    profile.has_stacks = profile.has_stacks || own_.has_stacks;
    profile.samples += own_.samples;
    profile.dropped += own_.dropped;
    for (const HotFunction& function : own_.functions) add_function(function, rank.rank, profile);
    publish_python(std::move(own_.python), rank, result);
    profile.ranks.push_back(moved_to(profile.tree, rank));
  }

  void publish_helper(const Rank& helper, Result& result) override {
    result.samples.helpers.push_back(moved_to(result.samples.helper_tree, helper));
  }

 private:
  RankSamples moved_to(CallTree& tree, const Rank& rank) {
    RankSamples samples = std::move(own_.rank);
    const std::vector<uint32_t> places = tree.add(own_.tree);
    for (KeptSample& sample : samples.kept) sample.node = places[sample.node];
    samples.step = rank.step;
    samples.rank = rank.rank;
    samples.host = rank.host;
    samples.pid = rank.pid;
    samples.start_s = rank.start_s;
    samples.end_s = rank.start_s + rank.wall_s;
    return samples;
  }

  static void add_function(const HotFunction& own, int rank, SampleProfile& profile) {
    const auto [entry, is_new] =
        profile.index.try_emplace(function_identity(own.frame), profile.index.size());
    if (is_new) profile.functions.push_back({own.frame});
    HotFunction& sum = profile.functions[entry->second];
    sum.samples += own.samples;
    sum.time_s += own.time_s;
    ++sum.spread.ranks;
    if (own.time_s > sum.spread.max_s) {
      sum.spread = {sum.spread.ranks, rank, own.time_s};
      sum.frame = own.frame;
    }
  }

  std::unique_ptr<SampleReader> reader_;
  ProcessSamples own_;
};

}  // namespace

std::unique_ptr<Extension> make_sample_extension() { return std::make_unique<SampleExtension>(); }

void conclude_samples(Result& result) {
  constexpr size_t kMostPhasesCounted = 6;
  add_shares(result.samples);
  std::vector<TimeShare>& phases = result.samples.phases;
  for (TimeShare& phase : std::span(phases).first(std::min(phases.size(), kMostPhasesCounted))) {
    phase.runs = runs_of(phase.frame, result);
  }
}

}  // namespace lagline::analysis

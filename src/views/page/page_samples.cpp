#include "views/page/page_samples.h"

#include <cmath>
#include <map>
#include <random>

namespace lagline::views {
namespace {

using analysis::CallTree;

constexpr size_t kMostPageSamples = 50'000;

/// The part of the tree that the samples use. Frame 0 is the root.
class UsedFrames {
 public:
  explicit UsedFrames(const CallTree& tree) : tree_(tree) {}

  uint32_t frame_of(uint32_t node) {
    if (node == 0) return 0;
    if (const auto found = frames_.find(node); found != frames_.end()) return found->second;
    parents_.push_back(frame_of(tree_.nodes()[node].parent));
    const auto [name, is_new] = name_ids_.try_emplace(
        {tree_.name_at(node), tree_.entry_at(node).kind}, static_cast<uint32_t>(name_ids_.size()));
    names_.push_back(name->second);
    return frames_[node] = parents_.size() - 1;
  }

  void describe(Fields& samples) const {
    std::vector<std::string_view> texts(name_ids_.size()), kinds(name_ids_.size());
    for (const auto& [name, id] : name_ids_) {
      texts[id] = name.first;
      kinds[id] = frame_class(name.second);
    }
    samples.show("texts", kName, texts);
    samples.show("kinds", kWord, kinds);
    samples.show("parents", kId, parents_);
    samples.show("names", kId, names_);
  }

 private:
  const CallTree& tree_;
  std::map<uint32_t, uint32_t> frames_;
  std::map<std::pair<std::string_view, analysis::FrameKind>, uint32_t> name_ids_;
  std::vector<uint32_t> parents_{0};
  std::vector<uint32_t> names_{0};
};

}  // namespace

const char* frame_class(analysis::FrameKind kind) {
  if (kind == analysis::FrameKind::call) return "call";
  return kind == analysis::FrameKind::state ? "state" : "";
}

void describe_page_samples(const analysis::Result& result, Fields& samples) {
  std::map<std::pair<int, int>, uint32_t> row_of;
  for (const analysis::Rank& rank : result.ranks)
    row_of[{rank.step, rank.rank}] = &rank - result.ranks.data();
  size_t count = 0;
  for (const analysis::RankSamples& rank : result.samples.ranks) count += rank.kept.size();
  // Each sample is kept by chance, so that none falls into step with the program or its threads.
  const double thinning = std::max(1.0, static_cast<double>(count) / kMostPageSamples);
  std::minstd_rand chance;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same page each time

  UsedFrames used(result.samples.tree);
  std::vector<uint32_t> rows, frames;
  std::vector<int64_t> times_ms, weights_us;
  for (const analysis::RankSamples& rank : result.samples.ranks) {
    for (const analysis::KeptSample& sample : rank.kept) {
      if (!result.samples.has_stacks || chance() * thinning > std::minstd_rand::max()) continue;
      rows.push_back(row_of[{rank.step, rank.rank}]);
      frames.push_back(used.frame_of(sample.node));
      times_ms.push_back(std::llround(1e3 * sample.time_s));
      weights_us.push_back(std::llround(1e6 * thinning * sample.weight_s));
    }
  }
  used.describe(samples);
  samples.show("rows", kId, rows);
  samples.show("frames", kId, frames);
  samples.show("times_ms", kId, times_ms);
  samples.show("weights_us", kId, weights_us);
}

}  // namespace lagline::views

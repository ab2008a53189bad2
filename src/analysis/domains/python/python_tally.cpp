#include "analysis/domains/python/python_tally.h"

#include <algorithm>

#include "analysis/reduce/places.h"
#include "format/sample_records.h"

namespace lagline::analysis {
namespace {

constexpr size_t kPythonCallsInAll = 100'000;

}  // namespace

PythonTally::PythonTally(const ProcessContext& process, const CallTree& tree)
    : process_(process),
      tree_(tree),
      has_python_(std::ranges::any_of(
          process.catalog().spots, [](const format::Spot& spot) { return !spot.name.empty(); })) {}

void PythonTally::count(const KeptSample& sample, uint32_t site) {
  using Flag = format::HitDetail;
  if (!has_python_) return;
  uint32_t node = sample.node;
  std::string_view call_on_stack;
  for (; node != 0 && tree_.entry_at(node).kind != FrameKind::interpreted;
       node = tree_.nodes()[node].parent) {
    std::string_view function = tree_.name_at(node);
    if (function.starts_with("PMPI_")) function.remove_prefix(1);
    if (function.starts_with("MPI_")) call_on_stack = function;
  }
  if (node == 0 && (sample.flags & (Flag::kHoldsGil | Flag::kAwaitsGil)) == 0) return;

  ThreadSums& thread = threads_[sample.thread];
  const auto time_if = [&](int flag) { return (sample.flags & flag) != 0 ? sample.weight_s : 0; };
  thread.sums.python_s += node != 0 ? sample.weight_s : 0;
  thread.sums.holds_gil_s += time_if(Flag::kHoldsGil);
  thread.sums.awaits_gil_s += time_if(Flag::kAwaitsGil);
  thread.sums.collecting_s += time_if(Flag::kCollecting);
  thread.sums.importing_s += time_if(Flag::kImporting);
  if (node == 0) return;
  thread.last = sample;
  thread.last_site = sample.in_call ? site : 0;

  // The site of a very short call is an estimate, so it must not contradict the stack. A wait for
  // the GIL is no call of the line's.
  const format::Name& name = process_.catalog().name_of_site(site);
  if (name.id == 0 || (sample.flags & Flag::kAwaitsGil) != 0 ||
      (!call_on_stack.empty() && call_on_stack != name.text)) {
    return;
  }
  Amount& amount = (sample.in_call ? calls_ : gaps_)[{site, node}];
  amount.time_s += sample.weight_s;
  ++amount.samples;
}

std::vector<PythonCall> PythonTally::list(const Amounts& amounts,
                                          const ActingFrames& acting) const {
  // A library's frames beneath the user's do not set stacks apart.
  Amounts sums;
  for (const auto& [key, amount] : amounts) {
    Amount& sum = sums[{key.first, acting.of(key.second).front()}];
    sum = {sum.time_s + amount.time_s, sum.samples + amount.samples};
  }
  std::vector<std::pair<std::pair<uint32_t, uint32_t>, Amount>> order(sums.begin(), sums.end());
  std::ranges::stable_sort(order, std::greater(), [](auto& each) { return each.second.time_s; });
  const size_t most = std::clamp<size_t>(kPythonCallsInAll / process_.process_count(), 12, 500);
  std::vector<PythonCall> calls;
  std::map<uint32_t, size_t> rest;
  for (const auto& [key, amount] : order) {
    const auto [site, first] = key;
    const bool is_listed = calls.size() < most;
    const size_t index =
        is_listed ? calls.size() : rest.try_emplace(site, calls.size()).first->second;
    if (index == calls.size()) {
      const format::Name& name = process_.catalog().name_of_site(site);
      calls.push_back(
          {name.domain, std::string(name.text), site_key(process_.catalog(), site, false)});
    }
    PythonCall& call = calls[index];
    call.time_s += amount.time_s;
    call.samples += amount.samples;
    for (uint32_t node = first; is_listed && node != 0 && call.path.size() < format::kMaxFrames;
         node = tree_.nodes()[node].parent) {
      const CallTree::Entry& entry = tree_.entry_at(node);
      if (entry.kind == FrameKind::interpreted) call.path.push_back(tree_.frame_of(entry));
    }
  }
  return calls;
}

Where PythonTally::place_of(const ThreadSums& thread, const ActingFrames& acting) const {
  const Frame frame = tree_.frame_of(tree_.entry_at(acting.of(thread.last.node).front()));
  Where where{.function = frame.function,
              .file = frame.file,
              .line = frame.line,
              .call = std::string(process_.catalog().name_of_site(thread.last_site).text)};
  for (uint32_t node = thread.last.node; node != 0; node = tree_.nodes()[node].parent) {
    const CallTree::Entry& entry = tree_.entry_at(node);
    if (entry.kind != FrameKind::state) where.stack.push_back(tree_.frame_of(entry));
  }
  return where;
}

PythonProfile PythonTally::finish() const {
  if (threads_.empty()) return {};
  const ActingFrames acting(tree_);
  const std::optional<format::End>& end = process_.catalog().end;
  const bool has_exited =
      end && (end->ending == format::Ending::exit || end->ending == format::Ending::immediate_exit);
  PythonProfile profile{.calls = list(calls_, acting), .gaps = list(gaps_, acting)};
  for (const auto& [number, thread] : threads_) {
    PythonThread& sums = profile.threads.emplace_back(thread.sums);
    sums.thread = number;
    const bool has_ended = process_.catalog().states[number].ended;
    if (has_exited || has_ended || thread.last.node == 0) continue;
    sums.last_place = place_of(thread, acting);
    sums.last_seen_s = thread.last.time_s;
  }
  return profile;
}

}  // namespace lagline::analysis

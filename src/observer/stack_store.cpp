#include "observer/stack_store.h"

#include "format/hash.h"

namespace lagline::observer {
namespace {

/// So that the stacks of one record always fit into a table.
constexpr size_t kMostFramesKept = format::kMaxStackNodes / format::kMaxHitsPerRecord;
constexpr uint64_t kBytesOfSpot = 14;
constexpr uint64_t kBytesOfNode = 5;

std::pair<uint32_t, uint64_t> function_of(const StackFrame& frame) {
  if (frame.name.empty()) return {frame.frame.module, frame.function};
  return {0, format::hash_text(frame.name, format::hash_text(frame.file)) | 1};
}

}  // namespace

StackStore::StackStore(format::LiveProgress& progress, format::Scribe& scribe)
    : progress_(progress), scribe_(scribe) {
  // An earlier observer's table is not continued.
  progress_.stack_node_count.add(1);
}

uint32_t StackStore::spot_of(const StackFrame& frame) {
  const auto [module, function] = function_of(frame);
  if (module == 0 && function == 0) return 0;
  const uint64_t key = module != 0 ? uint64_t{module} << 48 ^ frame.frame.offset
                                   : format::mix(function, frame.line) | 1ULL << 63;
  if (const auto known = spots_.find(key); known != spots_.end()) return known->second;
  if (progress_.spot_count.get() >= format::kMaxSpots) return 0;
  progress_.spot_count.add(1);
  const uint32_t id = spots_[key] = progress_.spot_count.get();
  scribe_.add(format::Stream::catalog, format::Spot{id, module != 0 ? frame.frame : format::Frame{},
                                                    function, frame.name, frame.file, frame.line});
  bytes_ += kBytesOfSpot + frame.name.size() + frame.file.size();
  return id;
}

SpottedStack StackStore::spot(const Stack& stack) {
  if (stack.frames.empty()) return {{0}};
  StackFrame innermost = stack.frames[0];
  const uint64_t key = uint64_t{innermost.frame.module} << 48 ^ innermost.frame.offset;
  if (progress_.spot_count.get() >= format::kMaxSpots / 2 && !spots_.contains(key)) {
    innermost.frame.offset = innermost.function != 0 ? innermost.function + 1 : 0;
  }
  SpottedStack spotted{{spot_of(innermost)}, true, function_of(innermost)};
  auto callee = spotted.function;
  for (const StackFrame& frame : std::span(stack.frames).subspan(1)) {
    const auto function = function_of(frame);
    if (std::exchange(callee, function) == function && function.second != 0) continue;
    const uint32_t id = spot_of(frame);
    if (id == 0 || spotted.spots.size() == kMostFramesKept) return spotted;
    spotted.spots.push_back(id);
  }
  spotted.is_cut = stack.is_cut;
  return spotted;
}

uint32_t StackStore::callers_of(const SpottedStack& stack) {
  uint32_t callers = stack.is_cut ? format::kUnknownCallers : format::kNoCallers;
  for (size_t i = stack.spots.size(); i-- > 1;) {
    uint32_t& id = nodes_[uint64_t{callers} << 32 | stack.spots[i]];
    if (id == 0) {
      if (unwritten_.nodes.full()) flush();
      id = format::kFirstStackNode + progress_.stack_node_count.get();
      progress_.stack_node_count.add(1);
      if (unwritten_.nodes.empty()) unwritten_.first_id = id;
      unwritten_.nodes.push_back({stack.spots[i], callers});
      bytes_ += kBytesOfNode;
    }
    callers = id;
  }
  return callers;
}

void StackStore::flush() {
  if (!unwritten_.nodes.empty()) scribe_.add(format::Stream::timeline, unwritten_);
  unwritten_.nodes.count = 0;
}

void StackStore::make_room(size_t frames) {
  if (nodes_.size() + frames <= format::kMaxStackNodes) return;
  flush();
  nodes_ = {};
  progress_.stack_node_count.add(1);
}

}  // namespace lagline::observer

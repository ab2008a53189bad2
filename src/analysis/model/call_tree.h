// Sampled stacks as a tree, with a node for each source line on each path.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// What a sampled thread was doing. From `lock` on, it slept.
enum class SampleState : uint8_t {
  running,
  kernel,
  spinning,
  lock,
  condition,
  timer,
  file,
  pipe,
  socket,
  child,
  events,
  other_sleep,
};
inline constexpr std::string_view kSampleStateNames[] = {
    "running", "kernel", "spinning", "lock",  "condition", "timer",
    "file",    "pipe",   "socket",   "child", "events",    "other"};
inline constexpr size_t kSampleStates = std::size(kSampleStateNames);

/// On a core, and not spinning.
constexpr bool is_working(SampleState state) { return state <= SampleState::kernel; }
constexpr bool is_asleep(SampleState state) { return state >= SampleState::lock; }
constexpr bool waits_for_thread(SampleState state) {
  return state >= SampleState::spinning && state <= SampleState::condition;
}

/// For anything but a file or a timer.
constexpr bool waits_for_others(SampleState state) {
  return !is_working(state) && state != SampleState::file && state != SampleState::timer;
}

/// The outermost frame of a stack that is cut.
inline constexpr std::string_view kUnknownCallers = "(callers unknown)";
/// The outermost frame of the threads that only wait.
inline constexpr std::string_view kIdleThreads = "(idle threads)";
/// What was too rare to keep apart.
inline constexpr std::string_view kOtherFrames = "(other)";

enum class FrameKind : uint8_t {
  code,
  inlined,
  interpreted,
  call,    ///< An intercepted function.
  state,   ///< The innermost frame of a thread that does not run its own code, such as "(kernel)".
  remark,  ///< One of the three names above.
};

class CallTree {
 public:
  /// A frame. Its first three are for text().
  struct Entry {
    uint32_t function = 0;
    uint32_t file = 0;
    uint32_t module = 0;
    uint32_t line = 0;
    FrameKind kind = FrameKind::remark;
    SampleState state = SampleState::running;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0
    auto operator<=>(const Entry&) const = default;
    /// The same for all lines of a function.
    uint64_t function_key() const {
      return uint64_t{function} << 32 | (kind == FrameKind::interpreted ? file : module);
    }
  };
  /// It comes after its parent. Node 0 is the root, and has no frame.
  struct Node {
    uint32_t parent = 0;
    uint32_t entry = 0;
    /// The time of the stacks that end here, and the main threads' part of it.
    double self_s = 0;
    double main_s = 0;
  };

  uint32_t add_entry(const Frame& frame, FrameKind kind);
  uint32_t add_remark(std::string_view name);
  uint32_t add_child(uint32_t parent, uint32_t entry);
  /// The node at which the time of a thread in that state at `node` is kept.
  uint32_t add_state(uint32_t node, SampleState state);
  void add_time(uint32_t node, double self_s, double main_s);
  /// Adds another tree's paths and times, and returns where each of its nodes went.
  std::vector<uint32_t> add(const CallTree& other) { return add(other, 0, 0); }
  /// Leaves about that many nodes: rare ones lose their line, and the rarest join in "(other)".
  /// Returns where each node went.
  std::vector<uint32_t> prune(size_t most_nodes);

  const std::vector<Node>& nodes() const { return nodes_; }
  bool has_child(uint32_t parent, uint32_t entry) const {
    return children_.contains(uint64_t{parent} << 32 | entry);
  }
  const Entry& entry(uint32_t id) const { return entries_[id]; }
  size_t entry_count() const { return entries_.size(); }
  const Entry& entry_at(uint32_t node) const { return entries_[nodes_[node].entry]; }
  const std::string& text(uint32_t id) const { return texts_[id]; }
  const std::string& name_at(uint32_t node) const { return texts_[entry_at(node).function]; }
  Frame frame_of(const Entry& entry) const;
  /// Innermost first, without the state.
  std::vector<Frame> stack_at(uint32_t node) const;
  /// By node, with all below it.
  std::vector<double> totals_s() const;
  /// By node: whether it lies under `kIdleThreads`.
  std::vector<bool> idle_nodes() const;

  /// A tree that has travelled can be read, and not added to.
  void carry(auto& parcel) { parcel(texts_, entries_, nodes_); }

 private:
  uint32_t add_text(std::string_view text);
  uint32_t add_entry(const Entry& entry);
  std::vector<uint32_t> add(const CallTree& other, double least_with_line_s, double least_s);
  double total_at_rank_s(size_t rank) const;

  std::vector<std::string> texts_{1};
  std::vector<Entry> entries_{1};
  std::vector<Node> nodes_{1};
  std::map<std::string, uint32_t, std::less<>> text_ids_;
  std::map<Entry, uint32_t> entry_ids_;
  std::unordered_map<uint64_t, uint32_t> children_;
  uint32_t state_entries_[kSampleStates] = {};
};

}  // namespace lagline::analysis

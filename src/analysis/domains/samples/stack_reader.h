// Turns one process's recorded stacks into paths of a call tree.
#pragma once

#include <set>
#include <unordered_map>

#include "analysis/domains/samples/waste/kinds.h"
#include "format/sample_records.h"

namespace lagline::analysis {

/// What a stack shows, whichever thread had it and when.
struct StackShape {
  uint32_t node = 0;
  /// Its innermost frames are a runtime's wait loop; or they are a runtime's or libc's at least.
  bool is_in_wait_loop = false;
  bool is_in_runtime = false;
  /// What the names of its frames say of a sleep on a futex, or `running`.
  SampleState futex_state = SampleState::running;
  /// Its thread was started by a runtime, to do the work of others.
  bool is_worker = false;
  /// The frames, outermost first, that a runtime has called to do a piece of work.
  std::vector<uint32_t> work;
  /// If it waits in a runtime: the frame that called the runtime.
  uint32_t waiting_caller = 0;
  /// In one of C++'s, which are not intercepted.
  bool is_at_barrier = false;
  bool has_python = false;
  WasteMarks waste_marks = {};
};

class StackReader {
 public:
  explicit StackReader(CallTree& tree) : tree_(tree) {}

  void read(const format::StackNodes& record);
  /// Valid until the next call.
  const StackShape& shape_of(uint32_t spot, uint32_t callers, const ProcessContext& process);
  /// For a sleep that was over before its stack was read, or whose stack the kernel withheld.
  const StackShape& shape_of_unplaced_sleep();

  /// Notes where a thread that is no worker started work, or waits for work that it started.
  void note_starter(const StackShape& shape, double time_s);
  /// A worker's node, under the frames with which another thread ran the same piece of work nearest
  /// in time. It stays as it is if none was seen to. `work` is the first of its shape's.
  uint32_t under_starter(uint32_t node, uint32_t work, double time_s);
  /// The frames from `first` down to `last`, under another parent.
  uint32_t copy_path(uint32_t first, uint32_t last, uint32_t parent);

 private:
  struct Start {
    float time_s;
    uint32_t node;
  };

  const std::vector<uint32_t>& entries_of(uint32_t spot, const ProcessContext& process);
  std::vector<uint32_t> path_of(uint32_t spot, uint32_t callers, const ProcessContext& process);
  void drop_start_up(std::vector<uint32_t>& path) const;
  std::string_view call_made_at(uint32_t spot, const format::Catalog& catalog);
  std::vector<uint32_t> path_through(std::span<const uint32_t> spots,
                                     const ProcessContext& process);
  void describe(std::span<const uint32_t> nodes, StackShape& shape) const;
  uint32_t add_child(uint32_t parent, uint32_t entry);
  uint32_t caller_of_runtime(uint32_t node) const;
  void note_start(uint32_t work, double time_s);
  std::string_view module_of(uint32_t entry) const { return tree_.text(tree_.entry(entry).module); }
  std::string_view name_of(uint32_t entry) const { return tree_.text(tree_.entry(entry).function); }

  CallTree& tree_;
  uint32_t first_id_ = 0;
  std::vector<format::StackNode> table_;
  std::unordered_map<uint32_t, std::vector<uint32_t>> spot_entries_;
  /// By module key and return address; empty where several calls are made. Filled when first
  /// needed.
  std::optional<std::map<std::pair<std::string_view, uint64_t>, std::string_view>> calls_;
  /// By spot and callers.
  std::unordered_map<uint64_t, StackShape> shapes_;
  /// By the function that does the work, in time order.
  std::unordered_map<uint64_t, std::vector<Start>> starts_;
  /// By the frame that called a runtime: the work that it was seen to start.
  std::unordered_map<uint32_t, std::set<uint32_t>> started_work_;
};

}  // namespace lagline::analysis

// Gives what happened to a thread to the steps in which it happened.
//
// The kernel says when a thread was off its core or was sampled. The thread's marks say when its
// steps took place: all of them in a program of under some 5,000 steps a second, and otherwise all
// long ones and a sample of the rest.
#pragma once

#include <optional>
#include <vector>

#include "observer/snapshot_taker.h"
#include "observer/switch_ring.h"

namespace lagline::observer {

/// As in `format::Hit`.
struct Standing {
  uint32_t site = 0;
  bool in_call = false;
};

struct FoundSample {
  /// Its happening's value.
  uint64_t ticket;
  /// Absent in a short step that has no mark.
  std::optional<Standing> standing;
};

/// What a thread had published at one moment. Take it before reading the kernel's ring, so that
/// the ring covers all of it.
struct Progress {
  Progress(const format::Live& live, uint32_t thread, Time now);

  Time time;
  uint64_t mark_head;
  /// Where the step that is still open began, and its call if it is in one.
  Time gap_since;
  Time call_since;
  uint32_t last_site;
  uint32_t open_site;
};

class StepFinder {
 public:
  StepFinder(format::Live& live, uint32_t thread) : live_(live), thread_(thread) {}

  std::vector<Happening>& pending() { return pending_; }
  /// The steps that the last place() went through.
  std::span<const MarkedStep> marked_steps() const { return marked_; }

  /// Adds the time off the core to the cells, and appends the samples to `samples`. What may yet
  /// get a mark stays pending, unless `is_last`.
  void place(const Progress& progress, const ProcessClock& clock, bool is_last,
             std::vector<FoundSample>& samples);

 private:
  /// Time off the core in a short step that was marked by chance, and so stands for others.
  struct Example {
    format::Shared<int64_t>* sum;
    Happening::Kind kind;
    double weight;
  };

  void place_in_mark(const format::Mark& mark, const ProcessClock& clock);
  void give(const Happening& happening, const format::Mark& mark, bool in_call,
            const ProcessClock& clock);
  void leave_unplaced(const Happening& happening);
  void share_out_unplaced();
  void place_in_open_step(const Progress& progress, const ProcessClock& clock, bool is_last);

  format::Live& live_;
  uint32_t thread_;
  /// In time order. Those before `next_` are done with.
  std::vector<Happening> pending_;
  size_t next_ = 0;
  std::vector<FoundSample>* samples_ = nullptr;
  std::vector<MarkedStep> marked_;
  std::vector<Example> examples_;
  /// By kind.
  int64_t unplaced_ns_[2] = {};
};

}  // namespace lagline::observer

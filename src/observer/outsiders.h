// The processes of the job that have no live mapping: children of a fork that have made no call,
// short ones whose start was put off, and those that found no room. Most end at once, and cost the
// observer one system call. One that goes on to use the CPU gets a stand-in for a mapping.
#pragma once

#include <functional>
#include <map>

#include "format/live_mapping.h"

namespace lagline::observer {

class Outsiders {
 public:
  struct Found {
    std::unique_ptr<format::LiveMapping> stand_in;
    /// Why it counts no calls, if that is not its own doing.
    std::string limitation;
  };

  explicit Outsiders(format::Board& board) : board_(board) {}

  /// Takes in what the board has heard. `on_exit` gets the pid and status of those that are ending.
  void read_arrivals(const std::function<void(int32_t, int32_t)>& on_exit);
  /// It has a mapping after all.
  void forget(int32_t pid) { waiting_.erase(pid); }
  /// Those that have become worth watching.
  std::vector<Found> take_busy();
  /// Whether one has come so lately that it may yet get busy.
  bool has_newcomers() const;

 private:
  struct Waiting {
    format::Arrival::Kind kind;
    bool kept;
    int32_t rank;
    int32_t size;
    int64_t since_ns;
  };

  bool is_of_job(int32_t pid) const;
  Found stand_in_for(int32_t pid, const Waiting& arrival) const;

  format::Board& board_;
  uint64_t arrivals_read_ = 0;
  std::map<int32_t, Waiting> waiting_;
};

}  // namespace lagline::observer

// The observer's main thread: finds the job's processes on this host, gives each a Subject, and
// takes the board away when none is left.
#pragma once

#include <list>
#include <set>

#include "observer/outsiders.h"
#include "observer/subject.h"

namespace lagline::observer {

class Host {
 public:
  explicit Host(format::Board& board);

  /// Returns when the job has left this host.
  void run();
  /// It goes on, but writes what it has at once. Safe in a signal handler.
  void expect_end();

 private:
  /// All of these need `mutex_`.
  void find_processes();
  void find_mappings();
  void admit(std::unique_ptr<format::LiveMapping> mapping);
  void admit_outsider(Outsiders::Found found);
  void start(std::unique_ptr<Subject> subject, uint64_t token);
  Subject* unfinished_subject(int32_t pid) const;
  format::JobKey launch_of_job() const;
  void settle(uint32_t asked);
  bool is_idle() const;
  void close_if_idle(bool is_hurried);

  struct Entry {
    std::unique_ptr<Subject> subject;
    uint64_t token = 0;
  };

  format::Board& board_;
  Commons commons_;
  Outsiders outsiders_;
  std::mutex mutex_;
  std::list<Entry> subjects_;
  uint32_t mappings_seen_ = UINT32_MAX;
  /// A mapping that could not be taken yet: half set up, or held by a salvage.
  bool has_leftovers_ = false;
  int64_t busy_at_ns_;
};

}  // namespace lagline::observer

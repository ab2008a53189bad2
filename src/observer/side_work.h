// Finds work that a job does on this host beside its ranks: in a pipeline, in the background, or in
// a process that has lost its parent. Most such tools are not recorded, so this reads /proc.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lagline::observer {

/// Shared by all subjects.
class SideWork {
 public:
  explicit SideWork(std::string_view folder);

  /// What a recorded process says of itself, once a second.
  struct Standing {
    /// It talks to other ranks or waits for a GPU. Then it may spin, and its pulse must tell.
    bool is_with_ranks = false;
    /// It has waited or been idle for a second.
    bool is_held_up = false;
  };

  /// Another process that has worked in the last second, or 0. While nothing may be hanging, nobody
  /// is looked at.
  int32_t find_busy(int32_t pid, Standing standing);
  bool is_with_ranks(int32_t pid) const;
  /// Whether it has started ranks, and its main thread lately did nothing but look in on them.
  bool tends_ranks(int32_t pid) const;

 private:
  struct Told : Standing {
    int64_t time_ns = 0;
  };
  /// The main thread of a process above the ranks.
  struct Launcher {
    int64_t jiffies = 0;
    int64_t wakings = 0;
    /// When it was last found asleep, it was not waiting for data.
    bool naps = false;
  };
  struct Seen {
    bool is_of_job = false;
    /// With those of its children that have ended.
    int64_t jiffies = 0;
    int64_t bytes = 0;
    Launcher launcher{};
  };

  /// Updates `launcher`. Returns the CPU time since then, if all of it went to brief wakings.
  static std::optional<int64_t> jiffies_of_tending(int32_t pid, Launcher& launcher);
  std::set<int32_t> launchers() const;

  bool is_another_observers(int32_t pid) const;
  bool may_hang(Standing standing) const;
  bool is_of_job(int32_t pid, const std::map<int32_t, Seen>& seen) const;
  void search(int64_t now_ns);

  /// As in the environment of the job's processes.
  const std::string mark_;

  /// Is never held while /proc is read, which can block.
  mutable std::mutex mutex_;
  std::map<int32_t, Told> told_;
  int64_t swept_ns_ = 0;
  std::vector<int32_t> busy_;
  std::set<int32_t> tending_;
  int64_t found_ns_ = 0;

  /// Guards the rest.
  std::mutex search_mutex_;
  std::map<int32_t, Seen> seen_;
  int64_t searched_ns_ = 0;
};

}  // namespace lagline::observer

// Writes where each thread of a process that stands still is, and what it has begun with others.
#pragma once

#include "format/hang_records.h"
#include "observer/thread_watch.h"

namespace lagline::observer {

/// What a thread with a number did in the last second, as in `ThreadStand`.
struct ThreadActivity {
  /// In a second, for `kIsOftenWoken`.
  static constexpr int64_t kManyWakings = 5;

  uint16_t flags = 0;
  uint32_t site = 0;
  Time worked = 0;
  Time woken = 0;
  /// Before this it was elsewhere: its call began, or the process last moved.
  Time since = 0;

  bool works() const {
    return (flags & (format::ThreadStand::kComputes | format::ThreadStand::kMovesData)) != 0;
  }
};

class StandTaker {
 public:
  /// Writes only what has changed. `threads` is null if the process cannot be looked at.
  void take(const format::Live& live, format::Scribe& scribe, const ThreadWatch* threads,
            Sampler& sampler, std::span<const ThreadActivity> activities, Time now);
  /// The process moves again.
  void let_go() {
    looked_ns_ = 0;
    listeners_.clear();
  }

 private:
  /// A thread that sleeps on a socket, and does too little to have a number.
  struct Listener {
    int64_t wakings = 0;
    /// It may be receiving, until a second look tells.
    ThreadActivity activity{.flags = format::ThreadStand::kIsOftenWoken};
  };

  void follow_listeners(int32_t pid, Time now);
  void add_listening(int32_t pid, format::ThreadStand& stand);
  void add_threads(const format::Live& live, format::Scribe& scribe, const ThreadWatch* threads,
                   Sampler& sampler, std::span<const ThreadActivity> activities);
  void add_ledger(const format::Live& live, format::Scribe& scribe);
  template <class Record>
  void add_if_changed(format::Scribe& scribe, const Record& record);

  int64_t looked_ns_ = 0;
  uint64_t activities_hash_ = 0;
  uint32_t thread_count_ = 0;
  std::map<int32_t, Listener> listeners_;
  /// By type and id: a hash of the last one.
  std::map<std::pair<format::RecordType, uint32_t>, uint64_t> written_;
};

}  // namespace lagline::observer

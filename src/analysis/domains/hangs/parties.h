// What each rank of a job that stands still is doing.
#pragma once

#include <span>

#include "analysis/domains/hangs/stand.h"

namespace lagline::analysis {

struct Party {
  enum class State : uint8_t {
    waits,  ///< For other ranks, or for its GPU.
    works,
    stuck,   ///< In a lock, a file, a pipe or a loader.
    sleeps,  ///< For a time, or until something outside the job happens.
    gone,
    silent,  ///< It has stopped writing, with no end.
  };

  const ProcessStand* stand = nullptr;
  State state = State::gone;
  /// For one that waits: the thread that does.
  const StandingThread* waiter = nullptr;
  std::string doing;
  Where where;
  /// What its other threads and processes have to do with that.
  std::vector<std::string> details;
  bool has_lock_cycle = false;
  /// For one that has gone: how long ago.
  double gone_s = 0;
  /// The first few. Ranks in one collective share the list.
  std::shared_ptr<const std::vector<int>> awaited = std::make_shared<std::vector<int>>();

  int rank() const { return stand->rank.rank; }
  bool waits_for_gpu() const {
    if (waiter == nullptr) return false;
    // These wait for the other ranks' hosts.
    const bool joins = waiter->call.starts_with("ncclCommInit") || waiter->call == "ncclCommSplit";
    return waiter->domain == Domain::cuda || (waiter->domain == Domain::nccl && !joins);
  }
};

/// Of a living rank. `helpers` are the living processes that it started.
Party party_of(const ProcessStand& stand, std::span<const ProcessStand* const> helpers);

/// "solve (cg.c:41)", or less.
std::string place_text(const Where& where);

}  // namespace lagline::analysis

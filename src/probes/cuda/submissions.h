// A log of the calls that gave the GPU work. CUPTI's records name their call only by a number.
#pragma once

#include "probes/cuda/launch_lines.h"
#include "probes/cuda/nccl_launches.h"
#include "probes/cuda/untimed_work.h"

namespace lagline::cuda {

/// While kernel timing is switched, a launch may be heard of twice: whoever claims it counts it.
enum class Claim : uint8_t { none, by_record, by_callback };

struct Submission {
  std::atomic<uint32_t> correlation;
  LaunchLine line;
  UntimedWork untimed_before;
  Time begin;
  /// 0 while the call is under way.
  std::atomic<Time> end;
  uint16_t site;
  uint16_t region;
  /// See watch_this_thread().
  uint8_t host_thread;
  /// The driver's callback told of its kernel.
  bool announced;
  std::atomic<Claim> claim;
  /// Nothing was noted of the graph that it launched.
  bool is_unknown_graph;
  ExchangeTicket exchanges;
};
static_assert(sizeof(Submission) <= 72);
static_assert(format::kMaxSites <= UINT16_MAX && format::kMaxRegions <= UINT16_MAX);

bool reserve_submissions();
/// Takes no lock.
Submission* add_submission(uint32_t correlation, uint32_t site, Time begin);
/// Null if the call was not seen, or is long past. For one thread at a time.
Submission* find_submission(uint32_t correlation);
/// Takes the page faults that launches are about to meet. For one thread at a time.
void touch_log_ahead();
/// How many there have been.
uint64_t submission_count();

}  // namespace lagline::cuda

#include "probes/openmp/team.h"

#include <utility>

#include "format/hash.h"
#include "format/thread_records.h"
#include "recorder/admission.h"
#include "recorder/calls.h"
#include "recorder/thread_details.h"

namespace lagline::openmp {

using recorder::Domain;
using recorder::Name;
using recorder::Role;

struct Region {
  /// Taken first; `ready` follows once the rest is filled in.
  std::atomic<uint64_t> key;
  std::atomic<bool> ready;
  /// It runs another probe's kernel, whose label it has.
  bool in_kernel;
  bool nested;
  uintptr_t code;
  Name name;
};

namespace {

constexpr Name kFork{Domain::openmp, Role::collective, format::kTeamStart};
constexpr Name kJoin{Domain::openmp, Role::collective, format::kTeamEnd};
constexpr Name kIdle{Domain::openmp, Role::collective, format::kWorkerIdle};
constexpr Name kBarrier{Domain::openmp, Role::collective, "omp barrier"};
constexpr Name kTaskwait{Domain::openmp, Role::exchange, "omp taskwait"};
constexpr Name kBetweenTasks{Domain::openmp, Role::exchange, "omp between tasks"};

/// libgomp starts new threads for every nested team, so those get few places.
constexpr uint32_t kPlacesForWorkers = 256;
constexpr uint32_t kPlacesForNestedWorkers = 32;

constinit Region regions[1024] = {};
constinit Region other_region = {.name = {Domain::openmp, Role::region, "(other)"}};

const Region* find_region(uint32_t site, uintptr_t code, const Name* kernel, bool nested) {
  constexpr size_t kMostTries = 16;
  const uint64_t key =
      format::mix(format::mix(format::mix(0, site), code), reinterpret_cast<uintptr_t>(kernel)) | 1;
  for (size_t i = 0; i < kMostTries; ++i) {
    Region& region = regions[((key >> 32) + i) % std::size(regions)];
    uint64_t found = region.key.load(std::memory_order_relaxed);
    if (found == 0 && region.key.compare_exchange_strong(found, key)) {
      region.in_kernel = kernel != nullptr;
      region.nested = nested;
      region.code = code;
      region.name = {Domain::openmp, Role::region,
                     kernel != nullptr ? kernel->text : format::kParallelRegion};
      region.ready.store(true, std::memory_order_release);
      return &region;
    }
    // If another thread is just filling it in, this one makes a twin.
    if (found == key && region.ready.load(std::memory_order_acquire)) return &region;
  }
  return &other_region;
}

const Name* open_kernel(const recorder::Thread* thread) {
  const recorder::RegionStack& stack = thread->details->regions;
  const Name* innermost = stack.depth > 0 ? stack.entries[stack.depth - 1].name : nullptr;
  return innermost != nullptr && innermost->role == Role::kernel ? innermost : nullptr;
}

/// A thread's part in one team.
struct Share {
  const Region* region;
  /// Explicit tasks that it is running, one within the other.
  uint32_t tasks;
  bool primary;
  /// It has reached the barrier at the region's end.
  bool done;
  /// The outermost task began within a wait.
  bool task_broke_wait;
};

struct Membership {
  /// Set while one of this file's calls is open.
  recorder::Thread* waiting;
  uintptr_t wait_code;
  /// Of the region that this thread started last.
  Caller starter;
  uint32_t depth;
  Share shares[6];

  Share* innermost() { return depth > 0 ? &shares[depth - 1] : nullptr; }
};
__thread Membership member __attribute__((tls_model("initial-exec")));

void open_wait(const Name& name, Caller caller) {
  member.wait_code = caller.pc;
  member.waiting = recorder::enter_split(name, caller);
}

void close_wait() {
  if (recorder::Thread* thread = std::exchange(member.waiting, nullptr)) recorder::leave(thread);
}

bool has_own_region(const Share& share) { return !share.primary || !share.region->in_kernel; }

void open_region(const Share& share) {
  if (has_own_region(share)) {
    recorder::begin_region(share.region->name, caller_at(share.region->code));
  }
}

void close_region(const Share& share) {
  if (has_own_region(share)) {
    recorder::end_region(Domain::openmp, Role::region, caller_at(share.region->code));
  }
}

}  // namespace

const Region* begin_fork(Caller caller, uintptr_t code) {
  if (member.waiting != nullptr || member.depth == std::size(member.shares) ||
      !recorder::admit(kPlacesForNestedWorkers)) {
    return nullptr;
  }
  open_wait(kFork, caller);
  if (member.waiting == nullptr) return nullptr;
  member.starter = caller;
  return find_region(member.waiting->path->site, code, open_kernel(member.waiting),
                     member.depth > 0);
}

void begin_share(const Region* region, bool primary) {
  close_wait();
  if (!primary) {
    member.depth = 0;
    if (!recorder::admit(region->nested ? kPlacesForNestedWorkers : kPlacesForWorkers)) return;
  }
  open_region(member.shares[member.depth++] = {.region = region, .primary = primary});
}

void end_share() {
  Share* share = member.innermost();
  if (share == nullptr || std::exchange(share->done, true)) return;
  close_wait();
  const Caller own = caller_at(share->region->code);
  if (share->primary) {
    // A kernel's own function is deep in its library. The user's is on the stack.
    const bool by_stack = share->region->in_kernel && member.starter.pc != 0;
    open_wait(kJoin, by_stack ? member.starter : own);
  } else {
    close_region(*share);
    open_wait(kIdle, own);
  }
}

void end_team() {
  const Share* share = member.innermost();
  if (share == nullptr || !share->primary) return;
  end_share();
  close_wait();
  close_region(*share);
  --member.depth;
  member.starter = {};
}

uintptr_t region_code() {
  const Share* share = member.innermost();
  return share != nullptr ? share->region->code : 0;
}

bool begin_wait(WaitFor what, uintptr_t code) {
  const Share* share = member.innermost();
  if (share == nullptr || share->tasks > 0 || member.waiting != nullptr) return false;
  open_wait(what == WaitFor::team ? kBarrier : kTaskwait, caller_at(code));
  return member.waiting != nullptr;
}

void end_wait() {
  const Share* share = member.innermost();
  if (share != nullptr && share->tasks == 0 && !share->done) close_wait();
}

void begin_task() {
  Share* share = member.innermost();
  if (share == nullptr || share->tasks++ > 0) return;
  share->task_broke_wait = member.waiting != nullptr;
  if (!share->task_broke_wait) return;
  close_wait();
  if (share->done && !share->primary) open_region(*share);
}

void end_task() {
  Share* share = member.innermost();
  if (share == nullptr || share->tasks == 0 || --share->tasks > 0 || !share->task_broke_wait)
    return;
  if (share->done && !share->primary) {
    close_region(*share);
    open_wait(kIdle, caller_at(share->region->code));
  } else {
    open_wait(kBetweenTasks, caller_at(member.wait_code));
  }
}

}  // namespace lagline::openmp

#include "probes/openmp/team.h"

#include <utility>

#include "format/hash.h"
#include "format/thread_records.h"
#include "recorder/admission.h"
#include "recorder/brief_regions.h"

namespace lagline::openmp {

using recorder::Domain;
using recorder::Follows;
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

/// The region that some thread last spared at this code, within the thread's innermost region.
std::atomic<const Region*>& spared_at(uintptr_t code) {
  static constinit std::atomic<const Region*> spared[1024] = {};
  return spared[(format::mix(recorder::current_region(), code) >> 32) % std::size(spared)];
}

/// Returns null if the region is to be timed.
const Region* begin_counted(uintptr_t code) {
  std::atomic<const Region*>& slot = spared_at(code);
  const Region* region = slot.load(std::memory_order_acquire);
  if (region == nullptr || region->code != code) return nullptr;
  if (recorder::try_counted_region(region->name, caller_at(code))) return region;
  slot.store(nullptr, std::memory_order_relaxed);
  return nullptr;
}

/// After the end of a timed region of one thread. `join` is the cell of the barrier before that.
void charge_for(const Region& region, const format::LiveCell* join) {
  // The fork, the join, and the region's two ends.
  constexpr uint16_t kCallsOfRegion = 3;
  recorder::Thread* thread = recorder::current_thread;
  recorder::KnownPath* path = thread->last_timed_region;
  if (thread->gate != recorder::kOpen || path == nullptr || path->name != &region.name ||
      path->site != recorder::from_of(join->key.place) ||
      (path->uncharged_calls += kCallsOfRegion) < recorder::kCallsPerCharge) {
    return;
  }
  if (recorder::slow::charge_for_region(thread, *path, *join, caller_at(region.code)))
    spared_at(region.code).store(&region, std::memory_order_release);
}

enum class TeamKind : uint8_t { with_workers, alone, counted };

/// A thread's part in one team.
struct Share {
  const Region* region;
  /// Explicit tasks that it is running, one within the other.
  uint32_t tasks;
  bool primary;
  TeamKind team;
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
  TeamKind started;
  uint32_t depth;
  Share shares[6];

  Share* innermost() { return depth > 0 ? &shares[depth - 1] : nullptr; }
};
__thread Membership member __attribute__((tls_model("initial-exec")));

void open_wait(const Name& name, Caller caller, Follows follows = Follows::later) {
  member.wait_code = caller.pc;
  member.waiting = recorder::enter_split(name, caller, follows);
}

/// Returns how the next step follows.
Follows close_wait() {
  recorder::Thread* thread = std::exchange(member.waiting, nullptr);
  if (thread == nullptr) return Follows::later;
  recorder::leave(thread);
  return Follows::at_once;
}

bool has_own_region(const Share& share) { return !share.primary || !share.region->in_kernel; }

void open_region(const Share& share, Follows follows) {
  if (has_own_region(share))
    recorder::begin_region_inline(share.region->name, caller_at(share.region->code), 0, follows);
}

void close_region(const Share& share, Follows follows) {
  if (has_own_region(share)) {
    recorder::end_region_inline(Domain::openmp, Role::region, caller_at(share.region->code),
                                follows);
  }
}

/// A worker has nothing more to do.
void begin_idling(const Share& share, Follows follows) {
  close_region(share, follows);
  open_wait(kIdle, caller_at(share.region->code), Follows::at_once);
}

void end_timed_team(const Share& share) {
  end_share();
  const Follows follows = close_wait();
  const format::LiveCell* join = recorder::current_thread->last_cell;
  close_region(share, follows);
  if (share.team == TeamKind::alone && follows == Follows::at_once) charge_for(*share.region, join);
}

}  // namespace

const Region* begin_fork(Caller caller, uintptr_t code, bool is_alone) {
  if (member.waiting != nullptr || member.depth == std::size(member.shares) ||
      !recorder::admit(kPlacesForNestedWorkers)) {
    return nullptr;
  }
  const Region* counted = is_alone ? begin_counted(code) : nullptr;
  member.started = counted != nullptr ? TeamKind::counted
                   : is_alone         ? TeamKind::alone
                                      : TeamKind::with_workers;
  if (counted != nullptr) return counted;
  open_wait(kFork, caller);
  if (member.waiting == nullptr) return nullptr;
  member.starter = caller;
  return find_region(member.waiting->path->site, code, open_kernel(member.waiting),
                     member.depth > 0);
}

void begin_share(const Region* region, bool primary) {
  const Follows follows = close_wait();
  if (!primary) {
    member.depth = 0;
    if (!recorder::admit(region->nested ? kPlacesForNestedWorkers : kPlacesForWorkers)) return;
  }
  const Share& share =
      member.shares[member.depth++] = {.region = region,
                                       .primary = primary,
                                       .team = primary ? member.started : TeamKind::with_workers};
  if (share.team == TeamKind::counted) return;
  open_region(share, follows);
  recorder::Thread* thread = recorder::current_thread;
  if (share.team == TeamKind::alone && has_own_region(share) && thread->gate == recorder::kOpen)
    thread->last_timed_region = thread->path;
}

void end_share() {
  Share* share = member.innermost();
  if (share == nullptr || std::exchange(share->done, true)) return;
  const Follows follows = close_wait();
  if (!share->primary) {
    begin_idling(*share, follows);
  } else if (share->team != TeamKind::counted) {
    // A kernel's own function is deep in its library. The user's is on the stack.
    const bool by_stack = share->region->in_kernel && member.starter.pc != 0;
    open_wait(kJoin, by_stack ? member.starter : caller_at(share->region->code), follows);
  }
}

void end_team() {
  const Share* share = member.innermost();
  if (share == nullptr || !share->primary) return;
  if (share->team == TeamKind::counted) {
    close_wait();
    recorder::end_sparable_region(Domain::openmp, Role::region, caller_at(share->region->code));
  } else {
    end_timed_team(*share);
  }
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
  const Follows follows = close_wait();
  if (share->done && !share->primary) open_region(*share, follows);
}

void end_task() {
  Share* share = member.innermost();
  if (share == nullptr || share->tasks == 0 || --share->tasks > 0 || !share->task_broke_wait)
    return;
  if (share->done && !share->primary) {
    begin_idling(*share, Follows::later);
  } else {
    open_wait(kBetweenTasks, caller_at(member.wait_code));
  }
}

}  // namespace lagline::openmp

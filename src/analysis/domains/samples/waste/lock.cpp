// Threads wait for a mutex, a read-write lock, a critical section, or a lock inside the C library.
// Only samples show it, so a lock that nobody waits for costs nothing.
#include <set>

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

enum LockPart : uint8_t { kWaitsForLock = 1, kHandlesLock };
enum LockMark : uint8_t { kLockCode = 1, kLockOfPython = 2, kInRuntime = 4, kNotALock = 8 };

bool is_lock_function(const SeenFrame& frame) {
  if (frame.is_libc()) {
    return contains_any(frame.function, {"lll_lock", "lll_mutex", "pthread_mutex_",
                                         "pthread_rwlock_", "pthread_spin_", "lockfile", "mtx_"});
  }
  return is_thread_runtime(frame.module) &&
         contains_any(frame.function, {"critical", "GOMP_atomic", "_lock", "gomp_mutex"});
}

uint8_t mark_lock(SeenStack stack) {
  uint8_t marks = 0;
  size_t outer = stack.size();
  for (; outer > 0; --outer) {
    const SeenFrame& frame = stack[outer - 1];
    const bool is_runtime = is_thread_runtime(frame.module);
    if (!frame.is_libc() && !is_runtime && frame.module != kOwnModule) break;
    if (is_lock_function(frame)) marks |= kLockCode;
    if (is_runtime) marks |= kInRuntime;
    if (contains_any(frame.function,
                     {"_cond_", "cnd_", "barrier", "_join", "parallel", "task", "loop"}))
      marks |= kNotALock;
    if (frame.is_libc() && frame.function.find("sem_") != frame.function.npos)
      marks |= kLockOfPython;
  }
  if (outer == 0 || (marks & kNotALock) != 0) return kNotALock;
  // Python's queues and events wait in the standard library, and its locks in the line that asks.
  const SeenFrame& caller = stack[outer - 1];
  if (!caller.is_python() || is_python_library(caller.file)) marks &= ~kLockOfPython;
  return marks;
}

uint8_t lock_part(const Sight& sight) {
  if (sight.is_marked(kNotALock)) return 0;
  if (sight.is_marked(kLockOfPython)) return sight.is_on_core() ? kHandlesLock : kWaitsForLock;
  if (!sight.is_programs()) return 0;
  // OpenMP's barriers are intercepted calls, so what waits outside one is a critical section.
  const bool waits = sight.state == SampleState::lock ||
                     (waits_for_thread(sight.state) && sight.is_marked(kLockCode | kInRuntime));
  if (waits) return kWaitsForLock;
  if (!sight.is_marked(kLockCode)) return 0;
  return sight.state == SampleState::kernel ? kWaitsForLock : kHandlesLock;
}

/// The function of the C library's that asked for the lock. It takes the lock by an instruction of
/// its own, which stalls while other cores want the same.
uint64_t locking_function(const CallTree& tree, uint32_t node) {
  for (; node != 0; node = tree.nodes()[node].parent) {
    const SeenFrame frame = frame_at(tree, node);
    if (frame.kind == FrameKind::state || frame.kind == FrameKind::inlined ||
        is_lock_function(frame))
      continue;
    return frame.is_libc() ? tree.entry_at(node).function_key() : 0;
  }
  return 0;
}

void settle_lock(SampledProcess& process, uint8_t kind, const Result& result) {
  const bool sees_barriers = sees_openmp_waits(result);
  double waiting_s = 0, handling_s = 0;
  std::set<uint64_t> contended;
  for (KeptSample& sample : process.samples) {
    if (sample.waste != kind) continue;
    const std::vector<SeenFrame> stack = stack_of({&process, sample});
    const uint8_t marks = mark_lock(stack);
    if (marks == kInRuntime && !sees_barriers) {
      sample.waste = 0;
      continue;
    }
    const bool spins = !stack.empty() && stack.back().function.ends_with("spin_lock");
    (sample.part == kWaitsForLock || spins ? waiting_s : handling_s) += sample.weight_s;
    if (sample.part == kWaitsForLock) contended.insert(locking_function(process.tree, sample.node));
  }
  contended.erase(0);
  const bool is_contended = waiting_s >= handling_s / 4;
  for (KeptSample& sample : process.samples) {
    if (sample.waste == kind && !is_contended && !is_asleep(sample.state)) sample.waste = 0;
    if ((sample.waste != 0 && sample.waste <= kind) || !is_contended ||
        sample.state != SampleState::running ||
        !contended.contains(locking_function(process.tree, sample.node))) {
      continue;
    }
    sample.waste = kind;
    sample.part = kHandlesLock;
  }
}

/// What runs while others wait; if any of that lies after the line that locks, only that.
std::vector<Held> holders_of(const WasteCase& found, const Where& waiter) {
  const uint8_t kind = found.held.front().sample.waste;
  std::vector<Held> running =
      meanwhile(found, samples_where(found, [&](const Held& each) {
                  return each.sample.waste != kind && !waits_for_others(each.sample.state);
                }));
  std::vector<Held> beneath;
  std::ranges::copy_if(running, std::back_inserter(beneath), [&](const Held& each) {
    return std::ranges::any_of(
        each.process->tree.stack_at(each.sample.node), [&](const Frame& frame) {
          return frame.function == waiter.function && frame.line >= waiter.line;
        });
  });
  return weight_of(beneath) >= weight_of(running) / 4 ? beneath : running;
}

void explain_lock(const WasteCase& found, Finding& finding) {
  const Where waiter = place_of(found.held);
  const auto calls = sum_by(found.held, library_call);
  const std::string call = calls.empty() ? "" : calls[0].first;
  const std::string waited = seconds_text(found.unbounded_s);
  finding.where = waiter;
  if (!call.empty() &&
      !contains_any(call, {"lock", "sem_", "futex", "syscall", "fcntl", "yield"})) {
    finding.evidence = fmt::format("threads lose {} to the lock inside {}", waited, call);
    finding.advice =
        call.find("rand") != call.npos ? "Give each thread a generator of its own, such as rand_r "
                                         "or std::mt19937. The numbers "
                                         "drawn will differ."
        : contains_any(call, {"alloc", "free", "memalign"})
            ? "Reuse memory within each thread, leave MALLOC_ARENA_MAX unset, or preload jemalloc "
              "or tcmalloc."
            : "Let each thread gather its own results, and make this call from one thread.";
    return;
  }
  const std::vector<Held> holders = holders_of(found, waiter);
  finding.evidence = fmt::format("threads wait {} for a lock", waited);
  if (!waiter.function.empty()) finding.evidence += " in " + waiter.function;
  if (waiter.line != 0) finding.evidence += fmt::format(", line {}", waiter.line);
  if (const Where holder = place_of(holders); holders.size() >= 5 && !holder.function.empty()) {
    finding.where = holder;
    finding.evidence += ", while its holder runs this code";
  }
  finding.advice =
      "Do the work outside the lock and hold it only for the update, or give each thread data of "
      "its own and join them at the end.";
}

}  // namespace

extern const WasteKind kLockWaste = {{.name = "lock",
                                      .needs_cores = true,
                                      .cause = Cause::lock,
                                      .settle = settle_lock,
                                      .explain = explain_lock},
                                     mark_lock,
                                     lock_part};

}  // namespace lagline::analysis

#include "recorder/observer.h"

#include <utility>

#include "recorder/keep_errno.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constinit std::atomic<const Observer*> the_observer = nullptr;

}  // namespace

void set_observer(const Observer& observer) { the_observer = &observer; }

bool is_observed() { return the_observer.load(std::memory_order_relaxed) != nullptr; }

void arm_observer(Thread* thread) {
  if (!is_observed()) return;
  // An exception or a longjmp may have left the last call.
  observe_end(thread);
  thread->attention = 0;
  thread->extras |= kObserved;
  KnownPath& none = thread->details->paths.none;
  none.successor = &none;
  thread->path = &none;
}

void observe_begin(Thread* thread, const Name& name) {
  if (name.role == Role::region || name.role == Role::kernel) return;
  const KeepErrno keep;
  thread->details->observed_call = &name;
  the_observer.load()->begin(name);
}

void observe_end(Thread* thread) {
  const Name* name = std::exchange(thread->details->observed_call, nullptr);
  if (name == nullptr) return;
  const KeepErrno keep;
  the_observer.load()->end(*name);
}

}  // namespace lagline::recorder

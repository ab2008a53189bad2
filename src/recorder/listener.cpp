#include "recorder/listener.h"

#include <utility>

#include "recorder/keep_errno.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constinit std::atomic<const Listener*> the_listener = nullptr;

}  // namespace

void set_listener(const Listener& listener) { the_listener = &listener; }

bool has_listener() { return the_listener.load(std::memory_order_relaxed) != nullptr; }

void arm_listener(Thread* thread) {
  if (!has_listener()) return;
  // An exception or a longjmp may have left the last call.
  tell_of_end(thread);
  thread->attention = 0;
  thread->extras |= kListenedTo;
  KnownPath& none = thread->details->paths.none;
  none.successor = &none;
  thread->path = &none;
}

void tell_of_begin(Thread* thread, const Name& name) {
  if (name.role == Role::region || name.role == Role::kernel) return;
  const KeepErrno keep;
  thread->details->told_call = &name;
  the_listener.load()->begin(name);
}

void tell_of_end(Thread* thread) {
  const Name* name = std::exchange(thread->details->told_call, nullptr);
  if (name == nullptr) return;
  const KeepErrno keep;
  the_listener.load()->end(*name);
}

}  // namespace lagline::recorder

// The functions of libc in which a thread waits for another. Locks are left alone.
//
// Most of these are cancellation points. The unwinding passes through our frames, and the recorder
// finds the call abandoned at the thread's next one.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "recorder/admission.h"
#include "recorder/calls.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/linkage_versions.h"
#include "recorder/modules.h"

namespace lagline::threads {
namespace {

using recorder::Caller;
using recorder::Domain;
using recorder::Name;
using recorder::Role;
using recorder::Time;

/// How many threads are recorded from their first wait in the program's own code.
constexpr uint32_t kFreePlaces = 64;
constexpr const char* kOldVersion = "GLIBC_2.2.5";
constexpr const char* kNewVersion = "GLIBC_2.3.2";

/// An intercepted function.
struct Wait {
  enum Version { only, old_of_two, new_of_two };

  constexpr explicit Wait(const char* text, Role role = Role::exchange, Version of = only)
      : name{Domain::thread, role, text}, version(of) {}

  void* next() {
    void* known = next_.load(std::memory_order_relaxed);
    return known != nullptr ? known : next_ = find_next();
  }

  const Name name;
  const Version version;

 private:
  /// dlvsym would pass over a sanitizer's definition, which has no version. dlsym finds that, but
  /// before glibc 2.36 it gives glibc's oldest.
  [[gnu::noinline]] void* find_next() const {
    const recorder::KeepErrno keep;
    const char* text = name.text.data();
    void* old = version != only ? dlvsym(RTLD_NEXT, text, kOldVersion) : nullptr;
    void* found = version == old_of_two ? old : dlsym(RTLD_NEXT, text);
    if (version == new_of_two && found == old) found = dlvsym(RTLD_NEXT, text, kNewVersion);
    if (found == nullptr) dlerror();
    return found;
  }

  std::atomic<void*> next_ = nullptr;
};

/// A thread's waits before it was admitted. If it never is, they are left out.
struct EarlyWaits {
  const Name* name;
  uint64_t count;
  Time time;
};
__thread EarlyWaits early_waits[3] __attribute__((tls_model("initial-exec")));
__thread bool is_recorded __attribute__((tls_model("initial-exec")));

void keep_early_wait(const Name& name, Time time) {
  for (EarlyWaits& waits : early_waits) {
    if (waits.name != nullptr && waits.name != &name) continue;
    waits = {&name, waits.count + 1, waits.time + time};
    return;
  }
}

void count_early_waits() {
  for (EarlyWaits& waits : early_waits) {
    for (; waits.count > 0; --waits.count) {
      recorder::add_counted(*waits.name, 0, waits.count == 1 ? waits.time : 0);
    }
  }
}

/// A runtime's own threads sleep in condition waits of its own library, and never at a barrier.
bool is_programs_wait(const Name& name, Caller caller) {
  if (name.role == Role::collective) return true;
  if (recorder::admission != recorder::Admission::unseen) return false;
  const recorder::LoadedModule module = recorder::find_module(caller.pc);
  return module && module.path[0] == '\0';
}

enum class Treatment { passed, kept_for_later, recorded };

[[gnu::noinline]] Treatment judge_thread(const Name& name, Caller caller) {
  if (recorder::is_hands_off() || !recorder::enabled("threads") || recorder::inside_call())
    return Treatment::passed;
  if (!recorder::admit(is_programs_wait(name, caller) ? kFreePlaces : 0)) {
    return recorder::active_recording() != nullptr ? Treatment::kept_for_later : Treatment::passed;
  }
  is_recorded = true;
  count_early_waits();
  return Treatment::recorded;
}

template <class... Arguments>
[[gnu::always_inline]] inline int pass_on(Wait& wait, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(wait.next())(arguments...);
}

template <class... Arguments>
[[gnu::always_inline]] inline int record(Wait& wait, Caller caller, Arguments... arguments) {
  const Treatment treatment = is_recorded ? Treatment::recorded : judge_thread(wait.name, caller);
  if (treatment == Treatment::passed) return pass_on(wait, arguments...);
  if (treatment == Treatment::kept_for_later) {
    const Time begin = recorder::ticks();
    const int result = pass_on(wait, arguments...);
    keep_early_wait(wait.name, recorder::ticks() - begin);
    return result;
  }
  recorder::Thread* thread = recorder::enter(wait.name, caller);
  const int result = pass_on(wait, arguments...);
  if (thread != nullptr) recorder::leave(thread);
  return result;
}

/// A semaphore that is free is an uncontended lock.
template <class... Arguments>
[[gnu::always_inline]] inline int record_if_taken(Wait& wait, Caller caller, sem_t* semaphore,
                                                  Arguments... arguments) {
  int value = 0;
  if (sem_getvalue(semaphore, &value) == 0 && value > 0) {
    return pass_on(wait, semaphore, arguments...);
  }
  return record(wait, caller, semaphore, arguments...);
}

#if defined(__x86_64__)
constexpr Wait::Version kConditionVersion = Wait::new_of_two;
constinit Wait old_cond_wait("pthread_cond_wait", Role::exchange, Wait::old_of_two);
constinit Wait old_cond_timedwait("pthread_cond_timedwait", Role::exchange, Wait::old_of_two);
#else
constexpr Wait::Version kConditionVersion = Wait::only;
#endif
constinit Wait cond_wait("pthread_cond_wait", Role::exchange, kConditionVersion);
constinit Wait cond_timedwait("pthread_cond_timedwait", Role::exchange, kConditionVersion);
constinit Wait cond_clockwait("pthread_cond_clockwait");
constinit Wait barrier_wait("pthread_barrier_wait", Role::collective);
constinit Wait join("pthread_join");
constinit Wait timed_join("pthread_timedjoin_np");
constinit Wait clock_join("pthread_clockjoin_np");
constinit Wait semaphore_wait("sem_wait");
constinit Wait semaphore_timedwait("sem_timedwait");
constinit Wait semaphore_clockwait("sem_clockwait");
constinit Wait c11_wait("cnd_wait");
constinit Wait c11_timedwait("cnd_timedwait");
constinit Wait c11_join("thrd_join");

void report_thread_source() {
  if (!recorder::enabled("threads"))
    recorder::set_source("thread", false, "--no-threads was given");
}

/// dlsym takes the loader's lock. Later, a library's constructor may hold that while it waits for
/// the very thread that asks.
[[gnu::constructor(101)]] void prepare_waits() {
  for (Wait* wait : {&cond_wait, &cond_timedwait, &cond_clockwait, &barrier_wait, &join,
                     &timed_join, &clock_join, &semaphore_wait, &semaphore_timedwait,
                     &semaphore_clockwait, &c11_wait, &c11_timedwait, &c11_join}) {
    wait->next();
  }
#if defined(__x86_64__)
  old_cond_wait.next();
  old_cond_timedwait.next();
#endif
  recorder::at_start(report_thread_source);
}

}  // namespace

#if defined(__x86_64__)
// The two versions take different layouts of pthread_cond_t, so each must reach its own.
#define LAGLINE_CONDITION(function) lagline_versioned_##function
__asm__(
    ".symver lagline_versioned_pthread_cond_wait, pthread_cond_wait@@GLIBC_2.3.2\n"
    ".symver lagline_versioned_pthread_cond_timedwait, pthread_cond_timedwait@@GLIBC_2.3.2\n"
    ".symver lagline_versioned_old_wait, pthread_cond_wait@GLIBC_2.2.5\n"
    ".symver lagline_versioned_old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

LAGLINE_EXPORT int lagline_versioned_old_wait(void* condition, pthread_mutex_t* mutex) {
  return record(old_cond_wait, LAGLINE_CALLER(), condition, mutex);
}

LAGLINE_EXPORT int lagline_versioned_old_timedwait(void* condition, pthread_mutex_t* mutex,
                                                   const timespec* until) {
  return record(old_cond_timedwait, LAGLINE_CALLER(), condition, mutex, until);
}
#else
#define LAGLINE_CONDITION(function) function
#endif

LAGLINE_EXPORT int LAGLINE_CONDITION(pthread_cond_wait)(pthread_cond_t* condition,
                                                        pthread_mutex_t* mutex) {
  return record(cond_wait, LAGLINE_CALLER(), condition, mutex);
}

LAGLINE_EXPORT int LAGLINE_CONDITION(pthread_cond_timedwait)(pthread_cond_t* condition,
                                                             pthread_mutex_t* mutex,
                                                             const timespec* until) {
  return record(cond_timedwait, LAGLINE_CALLER(), condition, mutex, until);
}
#undef LAGLINE_CONDITION

#if __GLIBC_PREREQ(2, 31)
#define LAGLINE_CLOCK_WAIT(function) function
#else
#define LAGLINE_CLOCK_WAIT(function) lagline_versioned_##function
// Each got a second version when libpthread became part of libc.
#define LAGLINE_SINCE(minor, function)                                    \
  LAGLINE_EXPORT_FOR_GLIBC(minor, function, lagline_versioned_##function) \
  LAGLINE_EXPORT_FOR_GLIBC(34, function, lagline_versioned_##function)
LAGLINE_SINCE(30, pthread_cond_clockwait)
LAGLINE_SINCE(30, sem_clockwait)
LAGLINE_SINCE(31, pthread_clockjoin_np)
#undef LAGLINE_SINCE
#endif

LAGLINE_EXPORT int LAGLINE_CLOCK_WAIT(pthread_cond_clockwait)(pthread_cond_t* condition,
                                                              pthread_mutex_t* mutex,
                                                              clockid_t clock,
                                                              const timespec* until) {
  return record(cond_clockwait, LAGLINE_CALLER(), condition, mutex, clock, until);
}

LAGLINE_EXPORT int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  return record(barrier_wait, LAGLINE_CALLER(), barrier);
}

LAGLINE_EXPORT int pthread_join(pthread_t thread, void** result) {
  return record(join, LAGLINE_CALLER(), thread, result);
}

LAGLINE_EXPORT int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* until) {
  return record(timed_join, LAGLINE_CALLER(), thread, result, until);
}

LAGLINE_EXPORT int LAGLINE_CLOCK_WAIT(pthread_clockjoin_np)(pthread_t thread, void** result,
                                                            clockid_t clock,
                                                            const timespec* until) {
  return record(clock_join, LAGLINE_CALLER(), thread, result, clock, until);
}

LAGLINE_EXPORT int sem_wait(sem_t* semaphore) {
  return record_if_taken(semaphore_wait, LAGLINE_CALLER(), semaphore);
}

LAGLINE_EXPORT int sem_timedwait(sem_t* semaphore, const timespec* until) {
  return record_if_taken(semaphore_timedwait, LAGLINE_CALLER(), semaphore, until);
}

LAGLINE_EXPORT int LAGLINE_CLOCK_WAIT(sem_clockwait)(sem_t* semaphore, clockid_t clock,
                                                     const timespec* until) {
  return record_if_taken(semaphore_clockwait, LAGLINE_CALLER(), semaphore, clock, until);
}

LAGLINE_EXPORT int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return record(c11_wait, LAGLINE_CALLER(), condition, mutex);
}

LAGLINE_EXPORT int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return record(c11_timedwait, LAGLINE_CALLER(), condition, mutex, until);
}

LAGLINE_EXPORT int thrd_join(thrd_t thread, int* result) {
  return record(c11_join, LAGLINE_CALLER(), thread, result);
}

}  // namespace lagline::threads

// Threaded programs of several shapes, each with two busy threads on two cores. For a while, other
// processes take part of the second thread's core. It prints that thread's id and what it lost.
//
//   shapes SHAPE STEPS HOGS [FROM_S TO_S]
//
// Without times, the hogs run during the third fifth of the steps, however long those take.
// Work is paced by the thread's CPU clock, so a step takes the same time on a core of any speed.
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kMostSteps = 100000, kChunks = 40 };
static const double kStepS = 0.004;

static int steps;
static int cpus[2];
static int second_tid;
static double step_ends_s[kMostSteps];
/// Shared with the hogs.
static atomic_int* steps_done;

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noinline)) static void work(double cpu_s) {
  const double end_s = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_s;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end_s) {
    for (volatile int i = 0; i < 1000; ++i) {
    }
  }
}

static void end_step(int step) {
  step_ends_s[step] = seconds(CLOCK_MONOTONIC);
  *steps_done = step + 1;
}

static void take_place(int index) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpus[index], &set);
  sched_setaffinity(0, sizeof set, &set);
  if (index == 1) second_tid = gettid();
}

static void place_team(void) {
#pragma omp parallel num_threads(2)
  take_place(omp_get_thread_num());
}

/// The second thread has `share` of the first one's work; `serial` of a step is the first's alone.
__attribute__((noinline)) static void relax(double share, double serial) {
  place_team();
  for (int step = 0; step < steps; ++step) {
    if (serial > 0) work(serial * kStepS);
#pragma omp parallel for num_threads(2) schedule(static)
    for (int i = 0; i < 2; ++i) work((1 - serial) * kStepS * (i == 1 ? share : 1));
    end_step(step);
  }
}

static void omp_static(void) { relax(1, 0); }
static void omp_serial(void) { relax(1, 0.4); }
static void omp_uneven(void) { relax(0.6, 0); }

static void omp_barriers(void) {
#pragma omp parallel num_threads(2)
  {
    take_place(omp_get_thread_num());
    for (int step = 0; step < steps; ++step) {
      work(kStepS);
#pragma omp barrier
#pragma omp master
      end_step(step);
    }
  }
}

static void omp_dynamic(void) {
  place_team();
  steps /= 10;
  for (int step = 0; step < steps; ++step) {
#pragma omp parallel for num_threads(2) schedule(dynamic)
    for (int i = 0; i < kChunks; ++i) work(20 * kStepS / kChunks);
    end_step(step);
  }
}

static void omp_tasks(void) {
  place_team();
  steps /= 10;
  for (int step = 0; step < steps; ++step) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < kChunks; ++i) {
#pragma omp task
      work(20 * kStepS / kChunks);
    }
    end_step(step);
  }
}

static void omp_one_loop(void) {
  place_team();
  static atomic_int finished;
#pragma omp parallel for num_threads(2) schedule(dynamic)
  for (int i = 0; i < 2 * steps; ++i) {
    work(kStepS);
    end_step(finished++ / 2);
  }
}

/// Runs `body` on two threads. The main thread is the first of them, or only waits for them.
static void run_pair(void* (*body)(void*), int main_works, void (*meanwhile)(void)) {
  pthread_t threads[2];
  for (long i = main_works; i < 2; ++i) pthread_create(&threads[i], NULL, body, (void*)i);
  if (main_works) body(NULL);
  if (meanwhile != NULL) meanwhile();
  for (int i = main_works; i < 2; ++i) pthread_join(threads[i], NULL);
}

static pthread_barrier_t barrier;

static void* step_with_barrier(void* index) {
  take_place((long)index);
  for (int step = 0; step < steps; ++step) {
    work(kStepS);
    pthread_barrier_wait(&barrier);
    if (index == NULL) end_step(step);
  }
  return NULL;
}

static void barriers(void) { run_pair(step_with_barrier, 1, NULL); }
static void barriers_joined(void) { run_pair(step_with_barrier, 0, NULL); }

static void* step_with_spinning(void* index) {
  static atomic_int arrivals;
  take_place((long)index);
  for (int step = 0; step < steps; ++step) {
    work(kStepS);
    for (++arrivals; arrivals < 2 * (step + 1);) {
    }
    if (index == NULL) end_step(step);
  }
  return NULL;
}

static void spinning(void) { run_pair(step_with_spinning, 1, NULL); }

static void* step_alone(void* index) {
  take_place((long)index);
  for (int step = 0; step < steps; ++step) {
    work(kStepS);
    if (index != NULL) end_step(step);
  }
  return NULL;
}

static void independent(void) { run_pair(step_alone, 0, NULL); }

static void* take_from_counter(void* index) {
  static atomic_int taken;
  take_place((long)index);
  for (int job = taken++; job < 2 * steps; job = taken++) {
    work(kStepS);
    if (job % 2 == 1) end_step(job / 2);
  }
  return NULL;
}

static void counter(void) { run_pair(take_from_counter, 1, NULL); }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_jobs = PTHREAD_COND_INITIALIZER, all_done = PTHREAD_COND_INITIALIZER;
static int queued, unfinished, closing;

static void* serve(void* index) {
  take_place((long)index);
  pthread_mutex_lock(&mutex);
  while (!closing) {
    if (queued == 0) {
      pthread_cond_wait(&has_jobs, &mutex);
      continue;
    }
    --queued;
    pthread_mutex_unlock(&mutex);
    work(20 * kStepS / kChunks);
    pthread_mutex_lock(&mutex);
    if (--unfinished == 0) pthread_cond_signal(&all_done);
  }
  pthread_mutex_unlock(&mutex);
  return NULL;
}

static void hand_out(void) {
  steps /= 10;
  pthread_mutex_lock(&mutex);
  for (int step = 0; step < steps; ++step) {
    queued = unfinished = kChunks;
    pthread_cond_broadcast(&has_jobs);
    while (unfinished > 0) pthread_cond_wait(&all_done, &mutex);
    end_step(step);
  }
  closing = 1;
  pthread_cond_broadcast(&has_jobs);
  pthread_mutex_unlock(&mutex);
}

static void pool(void) { run_pair(serve, 0, hand_out); }

static const struct {
  const char* name;
  void (*run)(void);
} kShapes[] = {{"omp-static", omp_static},
               {"omp-serial", omp_serial},
               {"omp-uneven", omp_uneven},
               {"omp-barriers", omp_barriers},
               {"omp-dynamic", omp_dynamic},
               {"omp-tasks", omp_tasks},
               {"omp-one-loop", omp_one_loop},
               {"barriers", barriers},
               {"joined", barriers_joined},
               {"spinning", spinning},
               {"independent", independent},
               {"counter", counter},
               {"pool", pool}};

/// With ONE_CORE set, both threads get the same core.
static void choose_cpus(void) {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus[1] = cpus[found++] = cpu;
  }
  if (getenv("ONE_CORE") != NULL) cpus[1] = cpus[0];
}

static void start_hog(double from_s, double to_s) {
  if (fork() != 0) return;
  take_place(1);
  if (to_s > from_s) {
    usleep((from_s - seconds(CLOCK_MONOTONIC)) * 1e6);
    while (seconds(CLOCK_MONOTONIC) < to_s) continue;
  } else {
    while (*steps_done < steps * 2 / 5) usleep(5000);
    while (*steps_done < steps * 3 / 5) continue;
  }
  _exit(0);
}

/// The time that all steps took, less what they would have taken at the undisturbed steps' rate.
static double lost_s(double from_s, double to_s) {
  double quiet_s = 0;
  int quiet_steps = 0;
  for (int step = 1; step < steps; ++step) {
    if (step_ends_s[step] > from_s && step_ends_s[step - 1] < to_s) continue;
    quiet_s += step_ends_s[step] - step_ends_s[step - 1];
    ++quiet_steps;
  }
  return step_ends_s[steps - 1] - step_ends_s[0] - (steps - 1) * quiet_s / quiet_steps;
}

/// Without a hog: the time beyond one thread's work.
static double beyond_work_s(double start_s, double work_s) {
  return step_ends_s[steps - 1] - start_s - work_s;
}

int main(int count, char** words) {
  if (count < 4) return 2;
  steps = atoi(words[2]);
  const double start_s = seconds(CLOCK_MONOTONIC);
  const double from_s = start_s + (count > 5 ? atof(words[4]) : 0);
  const double to_s = start_s + (count > 5 ? atof(words[5]) : 0);
  steps_done =
      mmap(NULL, sizeof *steps_done, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  choose_cpus();
  pthread_barrier_init(&barrier, NULL, 2);
  for (int hog = 0; hog < atoi(words[3]); ++hog) start_hog(from_s, to_s);
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes && steps <= kMostSteps; ++i) {
    if (strcmp(kShapes[i].name, words[1]) != 0) continue;
    kShapes[i].run();
    *steps_done = kMostSteps;
    const double lost =
        count > 5 ? lost_s(from_s, to_s) : beyond_work_s(start_s, atoi(words[2]) * kStepS);
    printf("{\"tid\": %d, \"lost_s\": %.4f}\n", second_tid, lost);
    while (wait(NULL) > 0) {
    }
    return 0;
  }
  return 2;
}

// OpenMP's constructs, one scenario for each argument. Each prints a result that needs them to
// work.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long total;

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void work(double cpu_s) {
  for (const double end_s = cpu_seconds() + cpu_s; cpu_seconds() < end_s;) {
  }
}

static void add(long amount) {
#pragma omp atomic
  total += amount;
}

__attribute__((noinline)) static void three_barriers(int weight) {
#pragma omp parallel num_threads(3)
  {
    add(weight * omp_get_thread_num());
#pragma omp barrier
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 10; ++i) add(i);
#pragma omp for schedule(static)
    for (int i = 0; i < 10; ++i) add(i);
    add(1);
  }
  add(1);
}

static void counts(void) {
  for (int i = 0; i < 25; ++i) three_barriers(i);
}

static void loops(void) {
#pragma omp parallel for num_threads(2) schedule(dynamic, 3)
  for (int i = 0; i < 100; ++i) add(i);
#pragma omp parallel for num_threads(2) schedule(monotonic : dynamic)
  for (int i = 100; i > 0; i -= 7) add(i);
#pragma omp parallel for num_threads(2) schedule(guided, 2)
  for (int i = 0; i < 100; ++i) add(2 * i);
#pragma omp parallel for num_threads(2) schedule(runtime)
  for (int i = 0; i < 100; i += 3) add(i);
#pragma omp parallel sections num_threads(2)
  {
#pragma omp section
    add(1000);
#pragma omp section
    add(20000);
  }
  long sum = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
  {
#pragma omp task in_reduction(+ : sum)
    sum += 7;
  }
#pragma omp parallel num_threads(2)
  {
    int shared = 0;
#pragma omp single copyprivate(shared)
    shared = 5;
    add(shared + sum);
  }
}

static void cancel(void) {
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 0) {
#pragma omp cancel parallel
    }
#pragma omp barrier
    add(1);
  }
}

static long fibonacci(int n) {
  long a = 1, b = 0;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void recursion(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
  {
    add(fibonacci(18));
#pragma omp taskloop grainsize(5)
    for (int i = 0; i < 100; ++i) add(i);
  }
}

/// All its work, 0.2 s, is done inside the barrier at its end.
static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp master
  for (int i = 0; i < 40; ++i) {
#pragma omp task
    {
      work(0.005);
      add(i);
    }
  }
  add(1);
}

/// The second thread takes no task: older LLVM runtimes may crash if it does.
static void depend(void) {
  int made = 0;
  _Atomic int is_done = 0;
#pragma omp parallel num_threads(2)
  {
    for (int i = 0; i < 7 && omp_get_thread_num() == 0; ++i) {
#pragma omp task depend(out : made) shared(made)
      work(0.002), ++made;
#pragma omp taskwait depend(in : made)
      add(made);
    }
    if (omp_get_thread_num() == 0) is_done = 1;
    while (!is_done) work(0.001);
  }
}

/// The second thread has 0.3 s of work and the first 0.1 s.
static void uneven(void) {
  for (int i = 0; i < 20; ++i) {
#pragma omp parallel num_threads(2)
    work(omp_get_thread_num() == 1 ? 0.015 : 0.005);
  }
}

static void nest(int depth, int threads) {
#pragma omp parallel num_threads(threads)
  {
    add(1);
    if (depth > 1) nest(depth - 1, depth > 3 ? 1 : threads);
  }
  add(1);
}

static void nested(void) {
  omp_set_max_active_levels(2);
  for (int i = 0; i < 400; ++i) nest(2, 2);
  nest(12, 2);
}

__attribute__((noinline)) static void brief_region(int threads, int meets, double cpu_s) {
#pragma omp parallel num_threads(threads)
  {
    add(threads * omp_get_num_threads());
    if (cpu_s > 0) work(cpu_s);
    if (meets) {
#pragma omp barrier
    }
  }
  add(1);
}

/// A team of one, too often to time. Now and then it has a barrier or a worker, and once it is
/// long.
static void alone(void) {
  for (int i = 1; i <= 1000000; ++i) {
    brief_region(i % 200000 == 0 ? 2 : 1, i % 200000 == 70000, i == 950000 ? 0.5 : 0);
  }
}

static void by_default(void) {
  for (int i = 0; i < 1500000; ++i) {
#pragma omp parallel
    add(1);
  }
}

static void forks(void) {
  const pid_t child = fork();
  counts();
  if (child == 0) exit(total % 100);
  int status = 0;
  waitpid(child, &status, 0);
  add(WEXITSTATUS(status));
#pragma omp parallel num_threads(2)
  {
    const pid_t inner = fork();
    if (inner == 0) _exit(3);
    waitpid(inner, NULL, 0);
  }
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"counts", counts},       {"loops", loops},          {"cancel", cancel},
                   {"recursion", recursion}, {"tasks", tasks},          {"uneven", uneven},
                   {"nested", nested},       {"forks", forks},          {"depend", depend},
                   {"alone", alone},         {"by-default", by_default}};
  for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(scenarios[i].name, words[1]) != 0) continue;
    scenarios[i].run();
    printf("%ld\n", total);
    return 0;
  }
  return 2;
}

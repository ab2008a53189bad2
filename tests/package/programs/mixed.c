// Calls whose way into Lagline depends on the processor or on the age of the C library.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <lagline/regions.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d\n", line);
  exit(9);
}
#define CHECK(condition) check(condition, __LINE__)

static void below_a_large_frame(void) {
  volatile char large[100000];
  large[0] = 1;
  lagline_region_begin("large");
  lagline_region_end();
  CHECK(large[0] == 1);
}

static void below_a_grown_frame(int bytes) {
  volatile char* grown = alloca(bytes);
  grown[0] = 1;
  below_a_large_frame();
  CHECK(grown[0] == 1);
}

static void wait_in_vain(void) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  const struct timespec past = {1, 0};
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  pthread_mutex_lock(&mutex);
  CHECK(pthread_cond_timedwait(&condition, &mutex, &past) != 0);
  // The later function where there is one; the tests count both under the earlier name.
#if __GLIBC_PREREQ(2, 30)
  CHECK(pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &past) != 0);
  CHECK(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &past) != 0);
#else
  CHECK(pthread_cond_timedwait(&condition, &mutex, &past) != 0);
  CHECK(sem_timedwait(&semaphore, &past) != 0);
#endif
}

// A program that asks for a function at run time must not get one that this C library lacks.
static void ask_for_newer_functions(void) {
  static const char* const kNames[] = {"stat", "closefrom", "sem_clockwait",
                                       "pthread_clockjoin_np"};
  for (size_t i = 0; i < sizeof kNames / sizeof *kNames; ++i) {
    CHECK((dlsym(RTLD_DEFAULT, kNames[i]) != NULL) == __GLIBC_PREREQ(2, 34));
  }
}

// The pipe takes the number of the file, and its bytes are not the file's.
static void reuse_a_descriptor(void) {
  const int file = creat("file", 0644);
  struct stat status;
  int ends[2];
  CHECK(write(file, "abc", 3) == 3 && fstat(file, &status) == 0 && lstat("file", &status) == 0);
#if __GLIBC_PREREQ(2, 34)
  CHECK(close_range(file, file, 0) == 0);
#else
  CHECK(dup2(STDIN_FILENO, file) == file && close(file) == 0);
#endif
  CHECK(pipe(ends) == 0 && ends[0] == file);
  CHECK(write(ends[1], "x", 1) == 1 && read(ends[0], &status, 1) == 1);
}

static jmp_buf landing;

static void jump_back(int number) { longjmp(landing, number); }

// The calls that follow lie deeper on the stack than the one that was never left.
static void abandon_a_call(void) {
  const struct rlimit limit = {1 << 30, RLIM_INFINITY};
  const int file = creat("too-large", 0644);
  signal(SIGXFSZ, jump_back);
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  if (setjmp(landing) == 0) CHECK(pwrite(file, "x", 1, 1 << 30) == 2);
  below_a_grown_frame(500);
}

static void borrow_the_stack(void) {
  int status = 0;
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(7);
  CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}

static int add_in_parallel(void) {
  int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
  for (int i = 0; i < 5; ++i) {
    sum += i;
#pragma omp barrier
  }
  return sum;
}

int main(int count, char** words) {
  (void)words;
  below_a_grown_frame(1000 * count);
  wait_in_vain();
  ask_for_newer_functions();
  reuse_a_descriptor();
  borrow_the_stack();
  abandon_a_call();
  printf("%d\n", add_in_parallel());
  return 0;
}

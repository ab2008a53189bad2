// Many processes, threads or call paths, and processes that end abruptly.
#include "modes.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "watched_loop.h"

static int data;

static long number(int index) { return atol(arguments[index]); }

static void read_self(void) {
  char bytes[64];
  const int file = open(program_invocation_name, O_RDONLY);
  require(read(file, bytes, sizeof bytes) == sizeof bytes && close(file) == 0, "a file is read");
}

static void fork_readers(void) {
  for (long i = 0; i < number(0); ++i) {
    const pid_t child = fork();
    if (child == 0) {
      read_self();
      exit(0);
    }
    wait_for_success(child);
  }
  mark("parent", 1);
}

static void write_one_byte(void) { require(pwrite(data, "x", 1, 0) == 1, "a byte is written"); }

static void* live_briefly(void* unused) {
  write_one_byte();
  mark("brief", 1);
  return unused;
}

static void start_threads(void) {
  data = create("data");
  pthread_t threads[4];
  for (long started = 0; started < number(0); started += LENGTH(threads)) {
    for (size_t i = 0; i < LENGTH(threads); ++i) {
      require(pthread_create(&threads[i], NULL, live_briefly, NULL) == 0, "a thread starts");
    }
    for (size_t i = 0; i < LENGTH(threads); ++i) pthread_join(threads[i], NULL);
  }
}

// Each value of `digits` has a call path of its own, within the frames that are kept.
__attribute__((noinline)) static void branch(int depth, long digits) {
  static volatile int last;
  if (depth == 0) return write_one_byte();
#define BRANCH(digit)              \
  case digit:                      \
    branch(depth - 1, digits / 8); \
    __asm__ volatile("# " #digit); \
    last = digit;                  \
    break;
  switch (digits % 8) {
    BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3) BRANCH(4) BRANCH(5) BRANCH(6) BRANCH(7)
  }
  (void)last;
}

static void take_paths(long count, long work) {
  for (long digits = 0; digits < count; ++digits) {
    for (volatile long i = 0; i < work; ++i) continue;
    branch(6, digits);
  }
}

// The second argument is the length of a loop that runs before each call.
static void take_many_paths(void) {
  data = create("data");
  take_paths(number(0), number(1));
}

// Starts workers that each do enough to be recorded, and calls `meanwhile` while all are alive.
static void with_workers(long count, long paths, void (*meanwhile)(void)) {
  static char block[5 << 18];
  int ready[2], release[2];
  char byte = 0;
  require(pipe(ready) == 0 && pipe(release) == 0, "pipes are made");
  data = create("data");
  for (long i = 0; i < count; ++i) {
    if (fork() != 0) continue;
    close(release[1]);
    require(pwrite(data, block, sizeof block, 0) == sizeof block, "a block is written");
    take_paths(paths, 0);
    write_singly(ready[1], 1);
    close(ready[1]);
    exit((int)read(release[0], &byte, 1));
  }
  close(ready[1]);
  for (long i = 0; i < count; ++i) require(read(ready[0], &byte, 1) == 1, "a worker is ready");
  meanwhile();
  close(release[1]);
  for (int status = 0; wait(&status) > 0;) require(status == 0, "a worker succeeds");
}

static void hold_workers(void) { with_workers(number(0), number(1), hold); }

static void fill_shared_array(void) {
  const size_t bytes = (size_t)number(0) << 20;
  linger();
  const int file = shm_open("/array", O_RDWR | O_CREAT, 0600);
  require(shm_unlink("/array") == 0 && ftruncate(file, (off_t)bytes) == 0, "an array is made");
  memset(mmap(NULL, bytes, PROT_WRITE, MAP_SHARED, file, 0), 1, bytes);
}

static void share_array(void) { with_workers(8, 1, fill_shared_array); }

static void fill_up_and_take_paths(void) {
  static char page[4096];
  const int file = shm_open("/filler", O_RDWR | O_CREAT, 0600);
  require(shm_unlink("/filler") == 0, "a filler is made");
  while (write(file, page, sizeof page) > 0) continue;
  take_many_paths();
}

__attribute__((noinline)) static void hot_without_a_call(void) { compute(0.5); }
__attribute__((noinline)) static void hot_after_a_call(void) { compute(0.51); }

static void fork_busy_children(void) {
  const pid_t silent = fork();
  if (silent == 0) {
    hot_without_a_call();
    _exit(0);
  }
  const pid_t reader = fork();
  if (reader == 0) {
    read_self();
    hot_after_a_call();
    exit(0);
  }
  wait_for_success(silent);
  wait_for_success(reader);
}

static void write_and_vanish(void) {
  static char block[1000];
  FILE* stream = fopen("large", "w");
  for (int i = 0; i < 52000; ++i) fwrite(block, 1, sizeof block, stream);
  fflush(stream);
  for (int i = 0; i < 100; ++i) {
    snprintf(block, sizeof block, "small-%d", i);
    stream = fopen(block, "w");
    fprintf(stream, "%04d\n", i);
    fflush(stream);
  }
  if (same(arguments[0], "exec")) execl("/bin/sh", "sh", "-c", "exit 0", NULL);
  if (same(arguments[0], "exit")) exit(0);
  raise(SIGKILL);
}

static void vanish_in_child(void) {
  if (fork() == 0) write_and_vanish();
  int status = 0;
  wait(&status);
  printf("status %d\n", status);
}

static void loop(void) {
  data = create("data");
  repeat_between_marks(write_one_byte);
}

int main(int count, char** words) {
  static const struct mode modes[] = {{"read", read_self},
                                      {"forks", fork_readers},
                                      {"threads", start_threads},
                                      {"paths", take_many_paths},
                                      {"workers", hold_workers},
                                      {"array", share_array},
                                      {"busy", fork_busy_children},
                                      {"loop", loop},
                                      {"fill", fill_up_and_take_paths},
                                      {"vanish", write_and_vanish},
                                      {"vanish-in-child", vanish_in_child}};
  return count > 1 ? run_mode(words, modes, LENGTH(modes)) : 2;
}

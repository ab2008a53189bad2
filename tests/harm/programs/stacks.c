// Calls that Lagline intercepts, made with little stack to spare.
#include "modes.h"

#include <limits.h>
#include <pthread.h>

#include "coroutine.h"

// The megabytes make a forked child worth recording in the middle of this.
static void use_files_and_wait(void) {
  static char block[2 << 20];
  const int file = create("data");
  write_singly(file, 100);
  require(write(file, block, sizeof block) == sizeof block, "a block is written");
  require(lseek(file, 0, SEEK_SET) == 0 && read(file, block, 40) == 40, "bytes are read");
  close(file);

  FILE* stream = fopen("stream", "w+");
  require(stream != NULL, "a stream is opened");
  for (int i = 0; i < 10; ++i) fprintf(stream, "line %d\n", i);
  rewind(stream);
  require(fgets(block, 80, stream) != NULL && fclose(stream) == 0, "a line is read");

  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  const struct timespec long_ago = {1, 0};
  pthread_mutex_lock(&mutex);
  require(pthread_cond_timedwait(&condition, &mutex, &long_ago) == ETIMEDOUT, "a wait times out");
  pthread_mutex_unlock(&mutex);
  mark("small", 3);
}

static void use_and_leave(void) {
  use_files_and_wait();
  _exit(0);
}

static void use_and_exec(void) {
  static char* const command[] = {"sh", "-c", "echo replaced", NULL};
  use_files_and_wait();
  execv("/bin/sh", command);
}

static void fork_and_use(void) {
  const pid_t child = fork();
  if (child == 0) use_and_leave();
  wait_for_success(child);
}

static void in_coroutine(void) { on_small_stack(use_files_and_wait); }
static void fork_in_coroutine(void) { on_small_stack(fork_and_use); }
static void exec_in_coroutine(void) { on_small_stack(use_and_exec); }

static void in_child(void) {
  const pid_t child = fork();
  if (child == 0) on_small_stack(use_and_leave);
  wait_for_success(child);
}

// A preloaded library's thread-local data also comes out of this stack.
static void* use_much_of_the_stack(void* unused) {
  volatile char own[6 << 10];
  own[0] = 1;
  use_files_and_wait();
  return own[0] == 1 ? unused : NULL;
}

static void in_smallest_thread(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  require(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0, "the size is taken");
  pthread_t thread;
  require(pthread_create(&thread, &attributes, use_much_of_the_stack, NULL) == 0, "it starts");
  pthread_join(thread, NULL);
}

int main(int count, char** words) {
  static const struct mode modes[] = {{"coroutine", in_coroutine},
                                      {"child", in_child},
                                      {"fork", fork_in_coroutine},
                                      {"exec", exec_in_coroutine},
                                      {"thread", in_smallest_thread}};
  // The first look-up of a region's functions needs more stack, with or without Lagline.
  mark("large", 1);
  return count > 1 ? run_mode(words, modes, LENGTH(modes)) : 2;
}

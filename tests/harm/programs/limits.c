// Programs that use up most of what a limit leaves them. Each writes 100 bytes to "data".
#include "modes.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

static int data;

static void allocate(size_t bytes) {
  void* volatile block = malloc(bytes);
  require(block != NULL, "memory is granted");
}

static void allocate_megabytes(void) { allocate((size_t)atol(arguments[0]) << 20); }

static void* meet(void* barrier) {
  pthread_barrier_wait(barrier);
  return NULL;
}

static void start_three_threads(void) {
  pthread_t threads[3];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, LENGTH(threads));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 << 20);
  for (size_t i = 0; i < LENGTH(threads); ++i) {
    require(pthread_create(&threads[i], &attributes, meet, &barrier) == 0, "a thread starts");
  }
  for (size_t i = 0; i < LENGTH(threads); ++i) pthread_join(threads[i], NULL);
}

static void use_all_descriptors(void) {
  int count = 0;
  while (open("/dev/null", O_RDONLY) >= 0) ++count;
  printf("opened %d\n", count);
}

static void lock_memory(void) {
  const int current = strstr(arguments[0], "current") != NULL ? MCL_CURRENT : 0;
  const int future = strstr(arguments[0], "future") != NULL ? MCL_FUTURE : 0;
  require(mlockall(current | future) == 0, "memory is locked");
  mark("locked", 10);
  allocate(3 << 20);
  if (arguments[1] != NULL) hold();
}

static void lower(int resource, rlim_t value) {
  const struct rlimit limit = {value, value};
  require(setrlimit(resource, &limit) == 0, "a limit is lowered");
}

// As OpenSSH's sandbox does. The child is the first to learn that nothing more is to be had.
static void lower_all(void) {
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  const int other = create("child");
  mark("free", 1);
  lower(RLIMIT_FSIZE, 1000);
  lower(RLIMIT_NOFILE, 0);
  lower(RLIMIT_MEMLOCK, 0);
  lower(RLIMIT_DATA, 4096);
  lower(RLIMIT_AS, 4096);
  const pid_t child = fork();
  if (child == 0) {
    write_singly(other, 10);
    compute(0.3);
    write_singly(other, 10);
    exit(0);
  }
  lower(RLIMIT_NPROC, 0);
  wait_for_success(child);
}

static void do_nothing(void) {}

int main(int count, char** words) {
  static const struct mode modes[] = {
      {"malloc", allocate_megabytes}, {"threads", start_three_threads},
      {"open", use_all_descriptors},  {"mlockall", lock_memory},
      {"setrlimit", lower_all},       {"nothing", do_nothing}};
  require(count > 1, "there is a mode");
  data = create("data");
  write_singly(data, 50);
  const int status = run_mode(words, modes, LENGTH(modes));
  usleep(150000);
  write_singly(data, 50);
  return status;
}

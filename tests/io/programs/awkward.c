// Does I/O in the situations that break profilers, in the working directory. One mode a run.
#define _GNU_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static char block[4096];
static int log_file = -1;
static volatile sig_atomic_t handled;

static void put(int file, int bytes) { CHECK(write(file, block, bytes) == bytes); }

static void put_into(const char* path, int bytes) {
  const int file = creat(path, 0644);
  put(file, bytes);
  close(file);
}

static void on_signal(int signal) {
  (void)signal;
  put(log_file, 1);
  put_into("from-handler", 0);
  ++handled;
}

static void handlers(void) {
  log_file = creat("log", 0644);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  while (handled < 300) put(log_file, 2);
  signal(SIGALRM, SIG_IGN);
}

/// Below the stack lies a page that faults.
static void small_signal_stack(void) {
  const size_t page = getpagesize(), bytes = sysconf(_SC_PAGESIZE) + MINSIGSTKSZ;
  char* memory = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  mprotect(memory, page, PROT_NONE);
  CHECK(sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = bytes}, NULL) == 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  log_file = creat("log", 0644);
  raise(SIGUSR1);
  put_into("after", 5);
}

static void* print_once(void* unused) {
  volatile char in_use[4096];
  in_use[0] = 'w', in_use[1] = '\0';
  FILE* stream = fopen("log", (const char*)in_use);
  fputs("small", stream);
  fclose(stream);
  return unused;
}

static void small_thread_stack(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, print_once, NULL) == 0);
  pthread_join(thread, NULL);
}

static void write_last_words(void* unused) { put_into("last-words", 9 + (unused != NULL)); }

static void* read_until_cancelled(void* stream) {
  pthread_cleanup_push(write_last_words, NULL);
  pthread_cancel(pthread_self());
  CHECK((stream != NULL ? fread(block, 1, 9, stream) : (size_t)read(log_file, block, 9)) == 99);
  pthread_cleanup_pop(0);
  return NULL;
}

static void cancellation(void) {
  put_into("log", 100);
  log_file = open("log", O_RDONLY);
  FILE* streams[] = {NULL, fopen("log", "r")};
  for (int i = 0; i < 2; ++i) {
    pthread_t thread;
    void* result = NULL;
    pthread_create(&thread, NULL, read_until_cancelled, streams[i]);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
  CHECK(fread(block, 1, 200, streams[1]) == 100);
}

static void errors(void) {
  const char* volatile nowhere = (const char*)8;
  struct stat status;
  errno = EDOM;
  const int file = open("log", O_CREAT | O_WRONLY, 0644);
  put(file, 3);
  put(dup(file), 4);
  CHECK(errno == EDOM);
  CHECK(read(file, block, 1) < 0 && errno == EBADF);
  CHECK(write(-1, block, 1) < 0 && write(INT_MAX, block, 1) < 0 && write(99, block, 1) < 0);
  CHECK(open("absent", O_RDONLY) < 0 && errno == ENOENT);
  CHECK(open(nowhere, O_RDONLY) < 0 && stat(nowhere, &status) < 0 && errno == EFAULT);
  CHECK(fopen("log", "?") == NULL && errno == EINVAL && fflush(NULL) == 0);
}

static void exchange(int in, int out) {
  const uint64_t one = 1;
  CHECK(write(out, &one, 8) == 8 && read(in, block, 8) == 8);
  close(in);
  close(out);
}

/// Each number is a file, then something else, and then a file again.
static void no_files(void) {
  int ends[2];
  put_into("only", 1);
  CHECK(pipe(ends) == 0);
  exchange(ends[0], ends[1]);
  fclose(fopen("only", "r"));
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  exchange(ends[0], ends[1]);
  const int event = eventfd(0, 0);
  exchange(event, event);
  exchange(open("/dev/zero", O_RDONLY), open("/dev/null", O_WRONLY));
  exchange(open("/proc/self/stat", O_RDONLY), memfd_create("memory", 0));
  CHECK(syscall(SYS_mknodat, AT_FDCWD, "fifo", S_IFIFO | 0600, 0) == 0);
  const int fifo = open("fifo", O_RDWR);
  exchange(fifo, fifo);
  FILE* memory = fmemopen(block, sizeof block, "w");
  fprintf(memory, "%d", 1);
  fclose(memory);
  FILE* child = popen("echo hello", "r");
  CHECK(fgets(block, 9, child) != NULL && pclose(child) == 0);
  put_into("only", 2);
}

static void descriptors(void) {
  const int first = creat("first", 0644);
  put(first, 1);
  CHECK(dup2(creat("second", 0644), first) == first);
  put(first, 20);
  for (int file = 3; file < 1024; ++file) close(file);
  CHECK(dup(creat("third", 0644)) == 4 && dup2(3, STDOUT_FILENO) == STDOUT_FILENO);
  put(4, 300);
  printf("%d", 4000);
  CHECK(mkdir("below", 0755) == 0 && chdir("below") == 0);
  put_into("first", 5);
  for (int i = 0; i < 2; ++i) {
    unlink("latest");
    CHECK(symlink(i == 0 ? "a" : "b", "latest") == 0);
    put_into("latest", 6 + i);
  }
}

static void children(void) {
  const int file = creat("parent", 0644);
  put(file, 1);
  if (vfork() == 0) {
    dup2(creat("vforked", 0644), file);
    _exit(write(file, block, 500) != 500);
  }
  wait(NULL);
  put(file, 2);
  CHECK(system("echo hello > from-shell") == 0);
  put(file, 4);
}

static void worker(void) {
  const int file = creat("shared", 0644);
  put(file, 1);
  if (fork() == 0) {
    put(file, 20);
    put_into("own", 300);
    while (clock() < CLOCKS_PER_SEC / 2) continue;
    exit(0);
  }
  while (clock() < CLOCKS_PER_SEC / 2) continue;
  wait(NULL);
}

static void* share_stream(void* stream) {
  for (int i = 0; i < 20000; ++i) fprintf(stream, "%04d\n", i % 10000);
  return NULL;
}

static void threads(void) {
  FILE* stream = fopen("log", "w");
  pthread_t all[4];
  for (int i = 0; i < 4; ++i) pthread_create(&all[i], NULL, share_stream, stream);
  for (int i = 0; i < 4; ++i) pthread_join(all[i], NULL);
  fclose(stream);
}

static void at_exit(void) { put_into("at-exit", 3); }
static int ends_late;
__attribute__((destructor)) static void at_unload(void) {
  if (ends_late) put_into("at-unload", 4);
}

static void late(void) {
  ends_late = 1;
  atexit(at_exit);
}

/// Half have numbers in their names, and half only letters.
static void many(void) {
  for (int i = 0; i < 100000; ++i) {
    char name[32];
    snprintf(name, sizeof name, "part-%06d", i);
    for (char* letter = name + 5; i >= 50000 && *letter != '\0'; ++letter) *letter += 'a' - '0';
    put_into(name, 3);
    unlink(name);
  }
}

int main(int count, char** words) {
#define MODE(name) \
  if (count == 2 && strcmp(words[1], #name) == 0) return name(), 0;
  MODE(handlers) MODE(small_signal_stack) MODE(small_thread_stack) MODE(cancellation) MODE(errors);
  MODE(no_files) MODE(descriptors) MODE(children) MODE(worker) MODE(threads) MODE(late) MODE(many);
  return 2;
}

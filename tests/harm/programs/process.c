// Programs that look at their own process, or change what it is.
#include "modes.h"

#include <dirent.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { kNobody = 65534 };

static void write_plainly(void) { write_singly(create("data"), 100); }

// Makes half of its calls before the change and half after it.
static void around(void (*change)(void)) {
  const int file = create("data");
  write_singly(file, 50);
  change();
  linger();
  write_singly(file, 50);
}

static void exit_thread(void) {
  write_plainly();
  syscall(SYS_exit, 3);
}

static void exit_group(void) {
  write_plainly();
  syscall(SYS_exit_group, 3);
}

static void* outlive_main(void* unused) {
  linger();
  exit_thread();
  return unused;
}

static void exit_both_threads(void) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, outlive_main, NULL) == 0, "a thread starts");
  syscall(SYS_exit, 3);
}

// Capabilities belong to a thread, and glibc aborts if setgid succeeds on only some of them.
static void keep_capabilities(void) {
  require(prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) == 0 && setuid(kNobody) == 0, "the user changes");
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
  require(syscall(SYS_capset, &header, sets) == 0 && setgid(kNobody) == 0, "the group changes");
}

static void enter_jail(void) {
  require(chroot(".") == 0 && chdir("/") == 0, "the root changes");
  require(setgroups(0, NULL) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0, "root is left");
}

// The kernel grants the next three only to a process with one thread.
static void unshare_user(void) { require(unshare(CLONE_NEWUSER) == 0, "a namespace is made"); }

static void unshare_user_barely(void) {
  require(syscall(SYS_unshare, CLONE_NEWUSER) == 0, "a namespace is made");
}

static void enter_mounts(void) {
  require(setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS) == 0, "a namespace is entered");
}

// Once the first child has ended, nothing more can be forked.
static void unshare_pids(void) {
  require(unshare(CLONE_NEWPID) == 0, "a namespace is made");
  const pid_t child = fork();
  if (child == 0) {
    write_singly(create("child"), 10);
    exit(getpid() == 1 && wait(NULL) == -1 ? 0 : 1);
  }
  wait_for_success(child);
}

static void change(void) {
  static const struct mode changes[] = {
      {"capabilities", keep_capabilities},   {"jail", enter_jail},    {"unshare", unshare_user},
      {"bare-unshare", unshare_user_barely}, {"setns", enter_mounts}, {"pids", unshare_pids}};
  for (size_t i = 0; i < LENGTH(changes); ++i) {
    if (same(arguments[0], changes[i].name)) around(changes[i].run);
  }
}

static int list(const char* folder, int aloud) {
  DIR* listing = opendir(folder);
  require(listing != NULL, "/proc is there");
  int count = 0;
  for (const struct dirent* entry = NULL; (entry = readdir(listing)) != NULL;) {
    if (entry->d_name[0] == '.') continue;
    ++count;
    if (aloud) printf(" %s", entry->d_name);
  }
  closedir(listing);
  return count;
}

static void print_signals(void) {
  sigset_t blocked, pending;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0) continue;
    if (action.sa_handler != SIG_DFL) printf("signal %d is handled or ignored\n", number);
    if (sigismember(&blocked, number)) printf("signal %d is blocked\n", number);
    if (sigismember(&pending, number)) printf("signal %d is pending\n", number);
  }
}

static void describe(void) {
  printf("threads: %d\ndescriptors:", list("/proc/self/task", 0));
  list("/proc/self/fd", 1);
  const int childless = waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD;
  int reaps = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &reaps, 0L, 0L, 0L);
  printf("\nchildren: %s\nsubreaper: %d\n", childless ? "none" : "some", reaps);
  print_signals();
  fflush(stdout);
}

static void look(void) {
  describe();
  write_plainly();
  linger();
  describe();
}

// The child does enough to be recorded.
static void look_in_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    static char block[2 << 20];
    require(write(create("block"), block, sizeof block) == sizeof block, "a block is written");
    look();
    exit(0);
  }
  wait_for_success(child);
}

// As an init does: it ends when it has no child left, and would wait for ever for one of Lagline's.
static void reap_all(void) {
  if (getpid() != 1) prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
  if (fork() == 0) {
    if (fork() == 0) execl("/proc/self/exe", "process", "plain", NULL);
    _exit(0);
  }
  int reaped = 0;
  while (wait(NULL) > 0) ++reaped;
  printf("reaped %d\n", reaped);
}

static void write_and_hold(void) {
  write_plainly();
  hold();
}

int main(int count, char** words) {
  static const struct mode modes[] = {{"plain", write_plainly},
                                      {"hold", write_and_hold},
                                      {"exit", exit_thread},
                                      {"exit-both", exit_both_threads},
                                      {"exit-group", exit_group},
                                      {"change", change},
                                      {"look", look},
                                      {"look-in-child", look_in_child},
                                      {"reap", reap_all}};
  return count > 1 ? run_mode(words, modes, LENGTH(modes)) : 2;
}

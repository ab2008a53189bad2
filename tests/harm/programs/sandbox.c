// Usage: sandbox HOW THEN. Writes 50 bytes to "before", shuts itself in, and goes on with "after".
#include "modes.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const int kBasicCalls[] = {SYS_read, SYS_write, SYS_exit, SYS_exit_group};
static const int kForkCalls[] = {SYS_clone, SYS_wait4, SYS_set_robust_list, SYS_rt_sigprocmask};
// What the loader and libc need to start a program.
static const int kExecCalls[] = {
    SYS_execve,          SYS_brk,        SYS_mmap,      SYS_munmap,
    SYS_mprotect,        SYS_openat,     SYS_close,     SYS_pread64,
    SYS_fstat,           SYS_newfstatat, SYS_faccessat, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq,       SYS_prlimit64, SYS_getrandom,
#if defined(__x86_64__)
    SYS_access,          SYS_arch_prctl,
#endif
};

static struct sock_filter rules[80];
static struct sock_fprog filter = {0, rules};
static int after;
static atomic_int shut_in, has_written;

static void add_rule(struct sock_filter rule) { rules[filter.len++] = rule; }

static void allow(const int* calls, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    add_rule((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1));
    add_rule((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
}

static void make_filter(const char* then) {
  add_rule((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0));
  allow(kBasicCalls, LENGTH(kBasicCalls));
  if (same(then, "fork")) allow(kForkCalls, LENGTH(kForkCalls));
  if (same(then, "exec")) allow(kExecCalls, LENGTH(kExecCalls));
  add_rule((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
}

// No preloaded library can see this.
static long bare_call(long number, long first, long second, const void* third) {
#if defined(__x86_64__)
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
  register const void* x2 __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#endif
}

static long shut_self_in(const char* how) {
  if (same(how, "strict-prctl")) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0L, 0L, 0L);
  if (same(how, "strict-syscall")) return syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0L, NULL);
  if (same(how, "no-tsc")) return prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0L, 0L, 0L);
  if (same(how, "prctl")) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0L, 0L);
  if (same(how, "syscall-prctl")) {
    return syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0L, 0L);
  }
  if (same(how, "assembly")) return bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
  const long flags = same(how, "all-threads") ? SECCOMP_FILTER_FLAG_TSYNC : 0;
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

// There is no clock and no sleep in the sandbox. This takes a tenth of a second or more.
static void spin(void) {
  for (volatile long i = 0; i < 300000000; ++i) continue;
}

__attribute__((noinline)) static void write_from_a_new_place(void) {
  write_singly(after, 100);
  mark("inside", 10);
}

// It is in the middle of its calls when the filter comes. It never ends, which would need more.
static void* write_on_a_thread(void* unused) {
  const int file = create("thread");
  while (!shut_in) {
    write_singly(file, 1);
    has_written = 1;
  }
  write_from_a_new_place();
  for (has_written = 2;;) continue;
  return unused;
}

int main(int count, char** words) {
  require(count == 3, "there are two arguments");
  const char* how = words[1];
  const char* then = words[2];
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  if (same(how, "inherited")) {
    after = atoi(then);
    write_from_a_new_place();
    puts("the new program ran");
    return 0;
  }

  const int files[] = {create("before"), after = create("after")};
  char number[16];
  snprintf(number, sizeof number, "%d", after);
  mark("outside", 10);
  make_filter(then);
  require(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0, "privileges are given up");
  const int has_thread = same(how, "all-threads");
  if (has_thread) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, write_on_a_thread, NULL) == 0, "a thread starts");
    while (!has_written) continue;
  }

  // One call site writes on both sides of the door: the second round has nothing new to learn.
  for (volatile int round = 0; round < 2; ++round) {
    write_singly(files[round], 50);
    if (round == 0) require(shut_self_in(how) == 0, "the sandbox is entered");
  }
  if (same(then, "leave")) bare_call(SYS_exit_group, 0, 0, NULL);

  shut_in = 1;
  while (has_thread && has_written != 2) continue;
  if (same(then, "exec")) execl(words[0], words[0], "inherited", number, NULL);
  if (same(then, "fork")) {
    const pid_t child = fork();
    if (child == 0) {
      write_from_a_new_place();
      exit(0);
    }
    wait_for_success(child);
  }
  // Only the observer can notice this kind, at one of its looks.
  for (int i = 0; i < (same(how, "assembly") ? 8 : 1); ++i) spin();
  write_from_a_new_place();
  printf("%s held\n", how);
  fflush(stdout);
  // Strict mode forbids exit_group.
  if (strstr(how, "strict") != NULL) syscall(SYS_exit, 0);
  return 0;
}

// Usage: wrapper MODE COMMAND... Sets the process up as a container or a daemon would.
#include "modes.h"

#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void run_command(void) {
  execvp(arguments[0], arguments);
  require(0, "the command starts");
}

// As Docker's default profile does.
static void refuse_perf(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {LENGTH(rules), rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0L, 0L) == 0, "a filter is set");
  run_command();
}

static void become_subreaper(void) {
  require(prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) == 0, "orphans are adopted");
  run_command();
}

// Takes no command: the status says whether this system lets the user sample at all.
static void try_perf(void) {
  const struct perf_event_attr event = {
      .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = 1, .exclude_hv = 1};
  require(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0L) >= 0, "an event is opened");
}

int main(int count, char** words) {
  static const struct mode modes[] = {
      {"refuse-perf", refuse_perf}, {"subreaper", become_subreaper}, {"try-perf", try_perf}};
  return count > 1 ? run_mode(words, modes, LENGTH(modes)) : 2;
}

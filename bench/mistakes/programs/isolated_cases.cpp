// Runs each test case in a child process, which first closes every descriptor that it could have
// inherited, one call at a time. The fix closes them with one call.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "common.h"

namespace {

constexpr int kCases = 300;
constexpr int kDraws = 3'500'000;
// The work would otherwise depend on the shell's limit.
constexpr rlim_t kOpenFiles = 20'000;

PLACE void close_inherited(bool is_fixed) {
  if (is_fixed) return closefrom(STDERR_FILENO + 1);
  const long limit = sysconf(_SC_OPEN_MAX);
  for (int descriptor = STDERR_FILENO + 1; descriptor < limit; ++descriptor) close(descriptor);
}

PLACE bool case_passes(uint64_t seed) {
  double sum = 0;
  for (int draw = 0; draw < kDraws; ++draw) sum += next_uniform(&seed);
  return sum > 0.49 * kDraws && sum < 0.51 * kDraws;
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_fixed = asks_for_fix(argc, argv);
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return 1;
  files.rlim_cur = std::min(files.rlim_max, kOpenFiles);
  if (setrlimit(RLIMIT_NOFILE, &files) != 0) return 1;
  for (int number = 0; number < kCases; ++number) {
    const pid_t child = fork();
    if (child == 0) {
      close_inherited(is_fixed);
      _exit(case_passes(number) ? 0 : 1);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) return 1;
  }
}

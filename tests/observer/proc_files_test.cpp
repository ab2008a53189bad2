#include "observer/proc_files.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace lagline::observer {
namespace {

TEST(ProcFiles, ShowAFatalSignalBeforeTheProcessIsReaped) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const pid_t child = fork();
    while (child == 0) pause();
    char buffer[1024];
    const auto is_killed = [&] { return read_task(child, child, buffer).is_being_killed(); };
    EXPECT_FALSE(is_killed());
    kill(child, signal);
    siginfo_t ending{};
    waitid(P_PID, child, &ending, WEXITED | WNOWAIT);
    EXPECT_TRUE(is_killed());
    waitpid(child, nullptr, 0);
    EXPECT_TRUE(is_killed());
  }
}

}  // namespace
}  // namespace lagline::observer

// MPI may hang or abort as it begins and ends. So all that touches it runs in a child process,
// which tells its parent how far it has come. The parent bounds the waiting, and if MPI never
// began it does the work itself.
#include "cli/shared_work.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "analysis/base/work_list.h"
#include "cli/command.h"
#include "cli/mpi_crew.h"
#include "cli/roll_call.h"
#include "format/hash.h"
#include "format/mapped_file.h"

namespace lagline::cli {
namespace {

using std::chrono::milliseconds;
using SharedWork = std::function<void(const analysis::Options&)>;

/// Every limit on waiting is a multiple of this.
milliseconds peer_wait() {
  const char* text = std::getenv("LAGLINE_PEER_WAIT_S");
  if (text == nullptr || *text == '\0') return milliseconds(3000);
  char* end = nullptr;
  const double wait_s = std::strtod(text, &end);
  if (*end != '\0' || !(wait_s >= 0.01 && wait_s <= 3600)) {
    throw UsageError("LAGLINE_PEER_WAIT_S must be a number of seconds from 0.01 to 3600");
  }
  return milliseconds(static_cast<int64_t>(wait_s * 1000));
}

struct SharedLaunch {
  format::Launcher launcher;
  RollCall roll;
  Applicant self;
  milliseconds wait;

  milliseconds start_limit() const { return 10 * wait + milliseconds(10) * launcher.size; }
};

uint64_t hash_of_this_program() {
  try {
    const format::MappedFile file("/proc/self/exe");
    return format::hash_text(
        {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
  } catch (const std::system_error&) {
    return format::hash_text(LAGLINE_VERSION);
  }
}

/// Ranks that are not bound to cores of their own divide the host's among them.
unsigned threads_of_a_rank(int ranks_on_host) {
  const long online = std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
  return std::min<long>(analysis::usable_cores(), (online + ranks_on_host - 1) / ranks_on_host);
}

/// The child ends each of its two stages, beginning MPI and working, with what went wrong or else
/// an empty text, and a null.
void report_stage(int pipe, const std::string& failure) {
  format::write_all(pipe, failure.c_str(), failure.size() + 1);
}

/// Absent if the child has died or has been silent for `limit`, which is negative for no limit.
std::optional<std::string> await_stage(int pipe, milliseconds limit) {
  std::string failure;
  for (pollfd readable{pipe, POLLIN};;) {
    const int ready = poll(&readable, 1, limit.count());
    if (ready < 0 && errno == EINTR) continue;
    char letter = 0;
    if (ready <= 0 || read(pipe, &letter, 1) != 1) return std::nullopt;
    if (letter == '\0') return failure;
    failure += letter;
  }
}

std::string failure_of(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    return error.what();
  }
  if ((std::fflush(stdout) == 0 && std::ferror(stdout) == 0) || errno == EPIPE) return "";
  return fmt::format("cannot write to standard output: {}", std::strerror(errno));
}

void work_over_mpi(const SharedLaunch& launch, const SharedWork& work, int pipe) {
  MpiMailbox mailbox(launch.roll.launcher_program);
  if (mailbox.size() != launch.launcher.size && launch.launcher.size != 0) {
    mailbox.finalize();
    throw std::runtime_error(
        "the MPI library does not go with this launcher (LAGLINE_MPI_LIBRARY names another)");
  }
  analysis::Options options{.threads = launch.self.threads};
  if (mailbox.rank() == 0) {
    MpiCrew crew(mailbox, launch.self, launch.wait);
    options.crew = &crew;
    report_stage(pipe, "");
    report_stage(pipe, failure_of([&] { work(options); }));
    crew.dismiss();
  } else {
    MpiCrewMember member(mailbox, launch.self, launch.start_limit());
    report_stage(pipe, "");
    report_stage(pipe, failure_of([&] {
                   member.serve();
                   if (member.has_own_command()) work(options);
                 }));
  }
  mailbox.finalize();
}

/// Gives the child time to end MPI, which takes all ranks. Returns its status.
int end_child(pid_t child, milliseconds limit) {
  int status = 0;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(milliseconds(2));
  }
  return status;
}

/// Returns why MPI could not be had, or else an empty text once the work is done.
std::string try_over_mpi(const SharedLaunch& launch, const SharedWork& work) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return std::strerror(errno);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return fmt::format("cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A reader such as `head` that has seen enough must not keep it from ending MPI.
    std::signal(SIGPIPE, SIG_IGN);
    report_stage(ends[1], failure_of([&] { work_over_mpi(launch, work, ends[1]); }));
    _exit(0);
  }
  close(ends[1]);
  const std::optional<std::string> beginning = await_stage(ends[0], launch.start_limit());
  if (beginning != "") {
    end_child(child, milliseconds(0));
    return beginning.value_or("MPI did not start on all ranks");
  }
  const std::optional<std::string> failure = await_stage(ends[0], milliseconds(-1));
  const int status = end_child(child, 3 * launch.wait);
  if (!failure) {
    throw std::runtime_error(fmt::format(
        "the analysis died on rank {} ({}); try it without the launcher", launch.launcher.rank,
        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "ended by MPI"));
  }
  if (!failure->empty()) throw std::runtime_error(*failure);
  return "";
}

}  // namespace

void share_work(const std::string& command, const SharedWork& work) {
  const format::Launcher launcher = format::find_launcher();
  if (launcher.rank < 0 || launcher.size == 1) return work({});

  const milliseconds wait = peer_wait();
  const uint64_t asked = format::hash_text(command);
  // Hosts may name one folder differently, so it counts only among the ranks of a host.
  std::error_code gone;
  const uint64_t asked_here =
      format::hash_text(std::filesystem::current_path(gone).native(), asked);
  const RollCall roll = call_the_roll(launcher, asked_here, wait);
  if (!roll.doubt.empty()) {
    fmt::print(stderr, "lagline: {}, so rank {} works alone; --no-mpi says so at once\n",
               roll.doubt, launcher.rank);
    return work({});
  }
  const Applicant self{hash_of_this_program(), asked, threads_of_a_rank(roll.ranks_on_host)};
  const std::string obstacle = try_over_mpi({launcher, roll, self, wait}, work);
  if (obstacle.empty() || launcher.rank != 0) return;
  fmt::print(stderr,
             "lagline: rank 0 does all the work, without MPI: {}\n"
             "  If the ranks have commands of their own, --no-mpi runs each.\n",
             obstacle);
  work({});
}

}  // namespace lagline::cli

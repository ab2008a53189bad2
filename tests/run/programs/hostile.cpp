// Things that programs do to the process that a profiler lives in.
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include "modes.h"

namespace {

/// Long enough for the recorder to write to its file.
void outlast_a_write() { usleep(1'300'000); }

void wait_for_success(pid_t child) {
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0, "the child succeeds");
}

void make_children() {
  mark("parent", 3);
  pid_t child = fork();
  if (child == 0) {
    mark("child", 5);
    std::exit(0);
  }
  wait_for_success(child);
  child = fork();
  if (child == 0) std::exit(0);
  wait_for_success(child);
  child = vfork();
  if (child == 0) _exit(0);
  wait_for_success(child);
  // No fork handler runs in this one.
  child = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (child == 0) {
    mark("bare child", 100);
    _exit(0);
  }
  wait_for_success(child);
  require(std::system("echo from a shell | cat") == 0, "system() works");
  mark("parent", 4);
}

void become_another() {
  mark("before", 2);
  require(execl("/no/such/program", "x", nullptr) == -1 && errno == ENOENT,
          "a failed exec returns");
  mark("before", 1);
  char setting[] = "GREETING=hello";
  char* environment[] = {setting, nullptr};
  execle("/bin/sh", "sh", "-c", "echo $GREETING $0 $1", "one", "two", nullptr, environment);
}

void take_all_descriptors() {
  mark("step", 10);
  usleep(200'000);
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  const int own = open(argument.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  require(own == 3, "the lowest descriptor is free");
  for (int descriptor = 2; descriptor < 900; ++descriptor) dup2(own, descriptor);
  mark("step", 10);
  outlast_a_write();
  require(write(own, "mine", 4) == 4, "the file can be written");
}

void keep_errno() {
  for (int i = 0; i < 20000; ++i) {
    errno = EDOM;
    mark(std::to_string(i % 700).c_str());
    require(errno == EDOM, "errno is kept");
  }
}

std::atomic<long> handled = 0;

void call_from_handlers() {
  signal(SIGALRM, [](int /*signal*/) {
    mark("handler");
    require(write(STDOUT_FILENO, "", 0) == 0, "a handler can write");
    ++handled;
  });
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  char label[32];
  for (int i = 0; i < 300'000 || handled < 100; ++i) {
    std::snprintf(label, sizeof label, "main %d", i % 2000);
    mark(label);
  }
  signal(SIGALRM, SIG_IGN);
}

void load_and_unload() {
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([] {
      for (int round = 0; round < 200; ++round) {
        void* library = dlopen("libresolv.so.2", RTLD_NOW);
        mark("loaded");
        require(library != nullptr && dlclose(library) == 0, "a library loads and unloads");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void churn_threads() {
  for (int i = 0; i < 1500; ++i) std::thread([] { mark("short-lived", 2); }).join();
}

void leave_main_thread() {
  mark("main");
  std::thread([] {
    usleep(300'000);
    mark("late", 4);
    std::printf("the last thread ends\n");
  }).detach();
  pthread_exit(nullptr);
}

void switch_stacks() {
  static ucontext_t caller;
  for (int round = 0; round < 50; ++round) {
    std::vector<char> stack((64 << 10) + round * 4096);
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {stack.data(), 0, stack.size()};
    coroutine.uc_link = &caller;
    makecontext(
        &coroutine, [] { mark("coroutine", 2); }, 0);
    swapcontext(&caller, &coroutine);
  }
}

/// Each value of `bits` has a call path of its own.
template <int kDepth>
[[gnu::noinline]] void branch(int bits) {
  if constexpr (kDepth == 0) {
    mark("leaf");
  } else if (bits % 4 == 0) {
    branch<kDepth - 1>(bits / 4);
    asm volatile("nop");
  } else if (bits % 4 == 1) {
    branch<kDepth - 1>(bits / 4);
    asm volatile("nop; nop");
  } else if (bits % 4 == 2) {
    branch<kDepth - 1>(bits / 4);
    asm volatile("nop; nop; nop");
  } else {
    branch<kDepth - 1>(bits / 4);
    asm volatile("nop; nop; nop; nop");
  }
}

void overflow_tables() {
  for (int bits = 0; bits < 1 << 14; ++bits) branch<7>(bits);
  for (int i = 0; i < 10000; ++i) mark(("label " + std::to_string(i)).c_str());
  for (int i = 0; i < 100; ++i) lagline_region_begin("deep");
  for (int i = 0; i < 100; ++i) lagline_region_end();
}

void run_long() {
  mark("step", 400'000);
  outlast_a_write();
  mark("step", 400'000);
}

}  // namespace

int main(int count, char** words) {
  return run_mode(count, words,
                  {{"plain", [] { mark("step", 7); }},
                   {"label", [] { mark(argument.c_str()); }},
                   {"long", run_long},
                   {"children", make_children},
                   {"exec", become_another},
                   {"descriptors", take_all_descriptors},
                   {"errno", keep_errno},
                   {"handlers", call_from_handlers},
                   {"dlopen", load_and_unload},
                   {"threads", churn_threads},
                   {"pthread_exit", leave_main_thread},
                   {"coroutines", switch_stacks},
                   {"overflow", overflow_tables}});
}

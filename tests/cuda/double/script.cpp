// A GPU program for the test double. Its arguments are a script, such as:
//   repeat 10 push step launch _Z5saxpyPf 100 4 sync pop end
// CUDA starts at the word "init", or else before all. The steps of tool.h are words too.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "double.h"
#include "probes/cuda/nvidia/nvtx_abi.h"
#include "tool.h"

using namespace lagline::nvidia;

namespace {

NvtxFunction nvtx_functions[3][16];

int give_nvtx_table(NvtxModule module, NvtxFunction*** slots, unsigned* count) {
  static NvtxFunction* tables[2][16];
  const int index = module == kNvtxCore ? 0 : 1;
  for (int i = 1; i < 16; ++i) tables[index][i] = &nvtx_functions[index][i];
  *slots = tables[index];
  *count = 15;
  return 1;
}

void start_nvtx() {
  static const NvtxCallbackTable kTable{sizeof kTable, give_nvtx_table};
  const char* path = std::getenv("NVTX_INJECTION64_PATH");
  if (path == nullptr) return;
  using Start = int (*)(const void* (*)(uint32_t));
  reinterpret_cast<Start>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjectionNvtx2"))(
      [](uint32_t) -> const void* { return &kTable; });
  const NvtxExtension::Segment segment{0, 16, nvtx_functions[2]};
  const NvtxExtension payloads{
      .module = kNvtxPayloadExtension, .segment_count = 1, .segments = &segment};
  reinterpret_cast<int (*)(const NvtxExtension*)>(
      dlsym(dlopen(path, RTLD_NOW), "InitializeInjectionNvtxExtension"))(&payloads);
}

template <class Result, class... Arguments>
Result call_nvtx(int module, uint32_t place, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(nvtx_functions[module][place]);
  return function != nullptr ? function(arguments...) : Result();
}

/// As NCCL does it: a range around the call, with a payload that some of its versions lack.
void in_nccl_call(const char* function, const std::vector<uint64_t>& words, auto&& body) {
  const auto* domain = call_nvtx<const void*>(1, kDomainCreateA, "NCCL");
  const NvtxPayload payload{0, words.size() * sizeof words[0], words.data()};
  const NvtxAttributes range{.size = sizeof range,
                             .payload_type = kExtendedPayload,
                             .payload_count = words.empty() ? 0 : 1,
                             .payloads = &payload,
                             .message_type = kAsciiMessage,
                             .message = function};
  call_nvtx<int>(1, kDomainRangePushEx, domain, &range);
  body();
  call_nvtx<int>(2, kRangePopPayload, domain);
}

class Script {
 public:
  explicit Script(char** words) : next_(words) {}

  /// Up to the matching "end".
  void run() {
    while (*next_ != nullptr) {
      const std::string_view command = word();
      if (command == "end") return;
      if (!run_gpu_command(command) && !run_host_command(command) && !run_tool_step(command)) {
        std::exit(2);
      }
    }
  }

 private:
  const char* word() { return *next_ != nullptr ? *next_++ : ""; }
  long number() { return std::atol(word()); }
  std::vector<uint64_t> numbers(size_t count) {
    std::vector<uint64_t> read(count);
    for (uint64_t& each : read) each = number();
    return read;
  }

  bool run_gpu_command(std::string_view command) {
    if (command == "launch") {
      const DoubleKernel kernel{word(), 1000 * number()};
      cuLaunchKernel(&kernel, number(), 32);
    } else if (command == "work") {
      const DoubleKernel kernel{word(), 1000};
      for (long i = number(); i > 0; --i) cuLaunchKernel(&kernel, 1, 32);
      cuCtxSynchronize();
    } else if (command == "init") {
      cuInit(0);
    } else if (command == "pause") {
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "lagline_set_paused_v1"))(number() != 0);
    } else if (command == "open-tool") {
      open_tool(word());
    } else if (command == "launch-distinct") {
      for (long i = number(); i > 0; --i) {
        const DoubleKernel kernel{"shape", 100};
        cuLaunchKernel(&kernel, i, 32);
      }
    } else if (command == "copy") {
      cuMemcpyHtoD(number());
    } else if (command == "sync") {
      cuCtxSynchronize();
    } else if (command == "device") {
      double_set_device(number());
    } else if (command == "kernel-waits") {
      double_set_kernel_waiting(number() != 0);
    } else if (command == "profiler") {
      number() != 0 ? cuProfilerStart() : cuProfilerStop();
    } else if (command == "all-reduce") {
      std::vector<uint64_t> words = numbers(2);
      words.push_back(0);
      const DoubleKernel kernel{"_Z13ncclDevKernelv", 1000 * number()};
      in_nccl_call("ncclAllReduce", words, [&] { cuLaunchKernel(&kernel, 1, 32); });
    } else if (command == "nccl") {
      const char* function = word();
      in_nccl_call(function, numbers(number()), [&] { run(); });
    } else if (command == "launch-across") {
      const DoubleKernel kernel{word(), 1000, [&] { run(); }};
      cuLaunchKernel(&kernel, 1, 32);
    } else if (command == "world") {
      double_change_world({number() / 100.0, static_cast<uint32_t>(number()),
                           static_cast<uint64_t>(number()), static_cast<int>(number())});
    } else {
      return false;
    }
    return true;
  }

  bool run_host_command(std::string_view command) {
    if (command == "repeat") {
      long count = number();
      for (char** body = next_; count > 0; --count) {
        next_ = body;
        run();
      }
    } else if (command == "forever-in-thread") {
      std::thread([body = next_] {
        while (true) Script(body).run();
      }).detach();
      run();
    } else if (command == "push") {
      call_nvtx<int>(0, kRangePushA, word());
    } else if (command == "pop") {
      call_nvtx<int>(0, kRangePop);
    } else if (command == "sleep-ms") {
      usleep(1000 * number());
    } else if (command == "spin-us") {
      const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(number());
      while (std::chrono::steady_clock::now() < end) {
      }
    } else if (command == "threads") {
      for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::cout << std::ifstream(task.path() / "comm").rdbuf() << std::flush;
      }
    } else if (command == "fork") {
      if (fork() == 0) std::exit(0);
      wait(nullptr);
    } else if (command == "system") {
      return std::system((std::string(word()) + " >/dev/null").c_str()) == 0;
    } else if (command == "_exit") {
      _exit(0);
    } else if (command == "catch-faults") {
      // As Python's faulthandler does.
      static char room[1 << 16];
      const stack_t stack{.ss_sp = room, .ss_size = sizeof room};
      struct sigaction handling {};
      handling.sa_handler = [](int) { _exit(1); };
      handling.sa_flags = SA_NODEFER | SA_ONSTACK;
      return sigaltstack(&stack, nullptr) == 0 && sigaction(SIGSEGV, &handling, nullptr) == 0;
    } else if (command == "_exit-in-handler") {
      std::signal(SIGUSR1, [](int) { _exit(0); });
      std::raise(SIGUSR1);
    } else {
      return false;
    }
    return true;
  }

  char** next_;
};

}  // namespace

int main(int count, char** argv) {
  start_nvtx();
  if (std::count(argv + 1, argv + count, std::string_view("init")) == 0) cuInit(0);
  Script(argv + 1).run();
  std::puts("done");
}

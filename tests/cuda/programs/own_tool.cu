// Runs the steps of ../double/tool.h on a GPU, with those words of ../double/script.cpp that
// ../handovers.py uses.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string_view>
#include <thread>

#include "../double/tool.h"
#include "check.h"

extern "C" __global__ void before() {}
extern "C" __global__ void during() {}
extern "C" __global__ void after() {}
extern "C" __global__ void aside() {}

namespace {

void launch(std::string_view name, int count) {
  void (*kernel)() = name == "before" ? before : name == "during" ? during : after;
  for (int i = 0; i < count; ++i) kernel<<<1, 32>>>();
  CHECK(cudaDeviceSynchronize());
}

}  // namespace

int main(int, char** argv) {
  std::atomic<bool> ended = false;
  std::thread other;
  for (char** next = argv + 1; *next != nullptr; ++next) {
    const std::string_view word = *next;
    if (word == "work") {
      launch(next[1], std::atoi(next[2]));
      next += 2;
    } else if (word == "sync" || word == "init") {
      CHECK(cudaDeviceSynchronize());
    } else if (word == "sleep-ms") {
      usleep(1000 * std::atoi(*++next));
    } else if (word == "open-tool") {
      open_tool(*++next);
    } else if (word == "launch-aside") {
      other = std::thread([&] {
        while (!ended) {
          aside<<<1, 32, 0, cudaStreamPerThread>>>();
          CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        }
      });
    } else if (!run_tool_step(word)) {
      return 2;
    }
  }
  ended = true;
  if (other.joinable()) other.join();
  std::puts("done");
}

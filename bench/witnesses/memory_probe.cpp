// Could a small probe tell that a neighbour is taking memory bandwidth? The recorder has none, and
// this is the measurement behind that.
//
// A memory-bound loop runs in phases of 100 ms, with a streaming neighbour on another core in every
// other one. Two candidate probes, each as cheap as the speed probe, run between its rounds. A
// probe discriminates if a threshold on it sorts the phases correctly.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kWords = (256 << 20) / sizeof(long);
constexpr size_t kWordsPerLine = 8;

/// Mean times in the phases without and with the neighbour.
struct Series {
  const char* name;
  std::vector<double> phases[2];
};

/// Reads `lines` cache lines, `stride` lines apart, going on from `position`. Returns the time.
double time_reads(const std::vector<long>& memory, size_t& position, size_t lines, size_t stride,
                  bool dependent) {
  const Clock::time_point start = Clock::now();
  long sum = 0;
  for (size_t i = 0; i < lines; ++i) {
    sum += memory[position];
    position = (position + stride * kWordsPerLine + (dependent ? sum : 0)) % kWords;
  }
  asm volatile("" : : "r"(sum));
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

void print(const Series& series) {
  const double quiet = median(series.phases[0]);
  const double loud = median(series.phases[1]);
  int right = 0;
  for (const int phase : {0, 1}) {
    for (const double value : series.phases[phase])
      right += (value > (quiet + loud) / 2) == (phase == 1);
  }
  std::printf("%-22s %+6.1f%% with the neighbour; sorts %3.0f%% of the phases correctly\n",
              series.name, 100 * (loud / quiet - 1), 50.0 * right / series.phases[0].size());
}

}  // namespace

int main() {
  const std::vector<long> work(kWords), probed(kWords);
  std::atomic<bool> loud = false;
  const std::jthread neighbour([&](const std::stop_token& stop) {
    std::vector<long> own(kWords);
    constexpr size_t kChunk = kWords / 64;
    for (size_t at = 0; !stop.stop_requested(); at = (at + kChunk) % (kWords / 2)) {
      if (loud) std::memcpy(&own[at], &own[at + kWords / 2], kChunk * sizeof(long));
    }
  });

  Series all[] = {{"the work"}, {"16 KB streaming read"}, {"12 dependent loads"}};
  size_t positions[3] = {0, 0, kWords / 2};
  for (int phase = 0; phase < 100; ++phase) {
    loud = phase % 2 == 1;
    double sums[3] = {};
    int rounds = 0;
    for (const auto end = Clock::now() + 100ms; Clock::now() < end; ++rounds) {
      sums[0] += time_reads(work, positions[0], 1 << 20, 1, false);
      sums[1] += time_reads(probed, positions[1], 256, 1, false);
      sums[2] += time_reads(probed, positions[2], 12, 100'003, true);
    }
    for (int i = 0; i < 3; ++i) all[i].phases[phase % 2].push_back(sums[i] / rounds);
  }
  for (const Series& series : all) print(series);
  return 0;
}

// What the I/O probe adds to a call. Run it as `lagline run -q -- io_call_cost [FOLDER]`.
//
// Short rounds alternate between the exported function and libc's own, so that both see the same
// machine, and the median of their differences is shown. stdio's system calls are recorded on both
// sides; they cost what `write` does, once for each buffer.
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "recorder/clock.h"

namespace {

constexpr int kRounds = 301;
constexpr int kCallsInRound = 200;

void* const kLibc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);

/// The function as the program finds it, or as libc defines it.
#define FUNCTION(name, probed) \
  reinterpret_cast<decltype(&(name))>(dlsym((probed) ? RTLD_DEFAULT : kLibc, #name))

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

/// `make(probed)` returns the code to time, which makes `calls` calls.
void measure(const char* title, auto make, int calls = 1) {
  std::vector<double> bare_ns, added_ns;
  for (int round = 0; round < kRounds; ++round) {
    double times_ns[2] = {};
    for (const int probed : {round % 2, 1 - round % 2}) {
      const auto body = make(probed != 0);
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kCallsInRound; ++i) body();
      const std::chrono::duration<double, std::nano> took =
          std::chrono::steady_clock::now() - start;
      times_ns[probed] = took.count() / kCallsInRound / calls;
    }
    bare_ns.push_back(times_ns[0]);
    added_ns.push_back(times_ns[1] - times_ns[0]);
  }
  std::printf("%-28s %8.1f %8.1f\n", title, median(bare_ns), median(added_ns));
}

char buffer[64];

volatile int64_t timed_ticks = 0;

/// The least that any wrapper which times its call can do.
[[gnu::noinline]] off_t timed_seek(int file, off_t offset, int from) noexcept {
  static const auto call = FUNCTION(lseek, false);
  const int64_t begin = lagline::recorder::read_cpu_timer();
  const off_t result = call(file, offset, from);
  timed_ticks = lagline::recorder::read_cpu_timer() - begin;
  return result;
}

void measure_descriptors(const char* path) {
  const int file = open(path, O_CREAT | O_RDWR, 0600);
  const int null = open("/dev/null", O_WRONLY);
  measure("pwrite, 64 bytes", [&](bool probed) {
    return [=, call = FUNCTION(pwrite, probed)] { call(file, buffer, sizeof buffer, 0); };
  });
  measure("pread, 64 bytes", [&](bool probed) {
    return [=, call = FUNCTION(pread, probed)] { call(file, buffer, sizeof buffer, 0); };
  });
  measure("lseek", [&](bool probed) {
    return [=, call = FUNCTION(lseek, probed)] { call(file, 0, SEEK_SET); };
  });
  measure("lseek, timer reads alone", [&](bool timed) {
    return [=, call = timed ? timed_seek : FUNCTION(lseek, false)] { call(file, 0, SEEK_SET); };
  });
  measure("write, not to a file", [&](bool probed) {
    return [=, call = FUNCTION(write, probed)] { call(null, buffer, 1); };
  });
  close(file);
  close(null);
}

void measure_paths(const std::string& path) {
  measure("access", [&](bool probed) {
    return [&, call = FUNCTION(access, probed)] { call(path.c_str(), F_OK); };
  });
  const auto open_and_close = [](const std::string& name) {
    return [name](bool probed) {
      return [&, begin = FUNCTION(open, probed), end = FUNCTION(close, probed)] {
        end(begin(name.c_str(), O_RDONLY));
      };
    };
  };
  measure("open and close, each", open_and_close(path), 2);
  measure("the same in /proc", open_and_close("/proc/uptime"), 2);
  // A symbolic link is resolved each time, as any path is the first time.
  const std::string link = path + ".link";
  if (symlink(path.c_str(), link.c_str()) != 0) return;
  measure("the same, a path not known", open_and_close(link), 2);
  unlink(link.c_str());
}

void measure_streams(const char* path) {
  FILE* stream = std::fopen(path, "w+");
  measure("fwrite, 8 bytes", [&](bool probed) {
    return [=, call = FUNCTION(fwrite, probed)] { call(buffer, 8, 1, stream); };
  });
  measure("fprintf, one number", [&](bool probed) {
    return [=, call = FUNCTION(fprintf, probed)] { call(stream, "%d\n", 12345); };
  });
  measure("fputc",
          [&](bool probed) { return [=, call = FUNCTION(fputc, probed)] { call('x', stream); }; });
  std::rewind(stream);
  measure("fread, 8 bytes", [&](bool probed) {
    return [=, call = FUNCTION(fread, probed)] { call(buffer, 8, 1, stream); };
  });
  measure("fgets, 6 bytes", [&](bool probed) {
    return [=, call = FUNCTION(fgets, probed)] { call(buffer, 7, stream); };
  });
  std::fclose(stream);
}

}  // namespace

int main(int count, char** words) {
  std::string path = std::string(count > 1 ? words[1] : "/tmp") + "/lagline-call-cost-XXXXXX";
  if (FUNCTION(read, true) == FUNCTION(read, false) || close(mkstemp(path.data())) != 0) {
    std::fputs("usage: lagline run -q -- io_call_cost [WRITABLE FOLDER]\n", stderr);
    return 2;
  }
  std::printf("%-28s %8s %8s\n", "ns for a call", "bare", "added");
  measure_descriptors(path.c_str());
  measure_paths(path);
  measure_streams(path.c_str());
  return unlink(path.c_str());
}

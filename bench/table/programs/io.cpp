// Calls on files in the current folder; see rounds.h. libc's own functions are the way round a
// tool. Lagline records stdio's system calls either way; they cost what `write` does, once for a
// buffer.
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <unistd.h>

#include <filesystem>
#include <string>

// The time of a system call wanders, so the bursts that are compared must be close together.
#define BENCH_STEPS_IN_BURST 100
#include "rounds.h"

namespace {

using bench::Way;

#define FUNCTIONS(X) \
  X(open) X(close) X(access) X(read) X(write) X(pread) X(pwrite) X(lseek) X(fwrite) X(fprintf)

#define DECLARE(name) decltype(&(name)) libc_##name;
FUNCTIONS(DECLARE)

/// Caliper replaces `dlsym` with one that answers with its wrappers, so the real one is taken
/// before any library starts.
decltype(&dlsym) real_dlsym;
[[gnu::used, gnu::section(".preinit_array")]] void (*const kFirst)() = [] { real_dlsym = dlsym; };

void find_libc_functions() {
  void* const libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
#define FIND(name) libc_##name = reinterpret_cast<decltype(&(name))>(real_dlsym(libc, #name));
  FUNCTIONS(FIND)
}

#define FUNCTION(name) (kWay == Way::tool ? (name) : libc_##name)
#define CALL(name, ...) BENCH_TIMED(kWay, result = FUNCTION(name)(__VA_ARGS__))
#define STEPS(...)                                            \
  [&]<Way kWay>() {                                           \
    for (int step = 0; step < bench::kStepsInBurst; ++step) { \
      __VA_ARGS__;                                            \
    }                                                         \
  }

char buffer[64];
volatile long result;

void measure_descriptors(const bench::Rounds& rounds, const char* path) {
  const int file = open(path, O_RDWR);
  const int null = open("/dev/null", O_WRONLY);
  const auto rewind = [&] { libc_lseek(file, 0, SEEK_SET); };
  rounds.measure("write", STEPS(if (step == 0) rewind(); CALL(write, file, buffer, 64)));
  rounds.measure("read", STEPS(if (step == 0) rewind(); CALL(read, file, buffer, 64)));
  rounds.measure("pwrite", STEPS(CALL(pwrite, file, buffer, 64, 0)));
  rounds.measure("pread", STEPS(CALL(pread, file, buffer, 64, 0)));
  rounds.measure("lseek", STEPS(CALL(lseek, file, 0, SEEK_SET)));
  rounds.measure("no-file", STEPS(CALL(write, null, buffer, 1)));
  close(file);
  close(null);
}

void measure_paths(const bench::Rounds& rounds, const std::string& path) {
  const auto open_and_close = [&](const char* name, const char* opened) {
    rounds.measure(name, STEPS(CALL(open, opened, O_RDONLY); CALL(close, int(result))));
  };
  rounds.measure("access", STEPS(CALL(access, path.c_str(), F_OK)));
  open_and_close("open", path.c_str());
  open_and_close("proc", "/proc/uptime");
  // A symbolic link is resolved each time, as any path is the first time.
  const std::string link = path + ".link";
  std::filesystem::create_symlink(path, link);
  open_and_close("first-open", link.c_str());
  unlink(link.c_str());
}

void measure_streams(const bench::Rounds& rounds, const char* path) {
  FILE* stream = std::fopen(path, "w+");
  rounds.measure("fwrite", STEPS(CALL(fwrite, buffer, 8, 1, stream)));
  rounds.measure("fprintf", STEPS(CALL(fprintf, stream, "%d\n", step)));
  std::fclose(stream);
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Rounds rounds(argc, argv);
  find_libc_functions();
  const std::string path = std::filesystem::absolute("data");
  if (close(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0600)) != 0) {
    std::perror(path.c_str());
    return 1;
  }
  std::filesystem::resize_file(path, sizeof buffer * bench::kStepsInBurst);
  measure_descriptors(rounds, path.c_str());
  measure_paths(rounds, path);
  measure_streams(rounds, path.c_str());
  return unlink(path.c_str());
}

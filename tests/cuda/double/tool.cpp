#include "tool.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probes/cuda/nvidia/libraries.h"

using namespace lagline::nvidia;

extern "C" {
Status cuptiSubscribe(Cupti::Subscriber*, Cupti::Callback, void*);
Status cuptiUnsubscribe(Cupti::Subscriber);
Status cuptiEnableDomain(uint32_t, Cupti::Subscriber, CallbackDomain);
Status cuptiActivityRegisterTimestampCallback(uint64_t (*)());
Status cuptiGetTimestamp(uint64_t*);
Status cuptiActivityRegisterCallbacks(Cupti::BufferRequested, Cupti::BufferCompleted);
Status cuptiActivityEnable(ActivityKind);
Status cuptiActivityDisable(ActivityKind);
Status cuptiActivityFlushAll(uint32_t);
Status cuptiActivityGetNextRecord(uint8_t*, size_t, const ActivityKind**);
Status cuptiFinalize();
}

#define FUNCTION(name)                                                                       \
  (tool_library != nullptr ? reinterpret_cast<decltype(&(name))>(dlsym(tool_library, #name)) \
                           : (name))
#define CHECKED(name, ...) check(#name, FUNCTION(name)(__VA_ARGS__))

namespace {

constexpr size_t kToolBufferBytes = 64 << 10;
/// A GPU's times are fitted to the host's, not read from it.
constexpr uint64_t kClockSlackNs = 10'000'000;

void* tool_library;
Cupti::Subscriber tool_subscriber;
std::atomic<bool> has_own_clock;
std::atomic<bool> tears_down;
std::atomic<uint64_t> traced_since;
std::atomic<int> kernels_seen;
std::atomic<int> launches_heard;
std::atomic<int> wrong;

void check(const char* function, Status status) {
  if (status == 0) return;
  std::printf("%s failed with %d\n", function, status);
  std::exit(1);
}

uint64_t tool_clock() {
  const uint64_t unix_ns = std::chrono::system_clock::now().time_since_epoch().count();
  return has_own_clock ? unix_ns / 2 : unix_ns;
}

void note_wrong(const char* what, int64_t value) {
  std::fprintf(stderr, "wrong: %s %lld\n", what, static_cast<long long>(value));
  ++wrong;
}

void check_time(uint64_t time) {
  if (time + kClockSlackNs < traced_since || time > tool_clock() + kClockSlackNs)
    note_wrong("nanoseconds since tracing began:", static_cast<int64_t>(time - traced_since));
}

void give_buffer(uint8_t** memory, size_t* bytes, size_t* most) {
  *memory = static_cast<uint8_t*>(std::malloc(kToolBufferBytes));
  *bytes = kToolBufferBytes;
  *most = 0;
}

void read_buffer(Context, uint32_t, uint8_t* memory, size_t, size_t used) {
  const ActivityKind* record = nullptr;
  while (used > 0 && FUNCTION(cuptiActivityGetNextRecord)(memory, used, &record) == 0) {
    const uint64_t start = reinterpret_cast<const KernelActivity*>(record)->start;
    if (*record != kKernelActivity) {
      note_wrong("a record of kind", static_cast<int64_t>(*record));
    } else if (start != 0) {
      ++kernels_seen;
      check_time(start);
    }
  }
  std::free(memory);
}

void finalize() {
  CHECKED(cuptiFinalize);
  has_own_clock = false;
}

void hear_call(void* data, CallbackDomain domain, uint32_t, const void* details) {
  const auto& call = *static_cast<const ApiCallback*>(details);
  if (data != &tool_subscriber || domain != kDriverApi) {
    note_wrong("a callback of domain", static_cast<int64_t>(domain));
  } else if (call.is_exit == 0) {
    launches_heard += std::strcmp(call.function, "cuLaunchKernel") == 0 ? 1 : 0;
  } else if (tears_down.exchange(false)) {
    CHECKED(cuptiUnsubscribe, tool_subscriber);
    finalize();
  }
}

void start_tracing() {
  traced_since = tool_clock();
  uint64_t now = 0;
  CHECKED(cuptiGetTimestamp, &now);
  check_time(now);
  CHECKED(cuptiActivityRegisterCallbacks, give_buffer, read_buffer);
  CHECKED(cuptiActivityEnable, kKernelActivity);
}

}  // namespace

void open_tool(const char* library) {
  tool_library = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  check("dlopen", tool_library == nullptr ? 1 : 0);
}

bool run_tool_step(std::string_view step) {
  if (step == "subscribe") {
    CHECKED(cuptiSubscribe, &tool_subscriber, hear_call, &tool_subscriber);
  } else if (step == "unsubscribe") {
    CHECKED(cuptiUnsubscribe, tool_subscriber);
  } else if (step == "hear" || step == "teardown") {
    tears_down = step == "teardown";
    CHECKED(cuptiEnableDomain, 1, tool_subscriber, kDriverApi);
  } else if (step == "unhear") {
    CHECKED(cuptiEnableDomain, 0, tool_subscriber, kDriverApi);
  } else if (step == "clock") {
    has_own_clock = true;
    CHECKED(cuptiActivityRegisterTimestampCallback, tool_clock);
  } else if (step == "trace") {
    start_tracing();
  } else if (step == "untrace") {
    CHECKED(cuptiActivityDisable, kKernelActivity);
  } else if (step == "flush") {
    CHECKED(cuptiActivityFlushAll, kForcedFlush);
  } else if (step == "finalize") {
    finalize();
  } else if (step == "print") {
    std::printf("%d kernels, %d launches, %d wrong\n", kernels_seen.exchange(0),
                launches_heard.exchange(0), wrong.exchange(0));
  } else {
    return false;
  }
  return true;
}

// The double's device, and its part of CUPTI that traces.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "double.h"
#include "probes/cuda/nvidia/libraries.h"

using namespace lagline::nvidia;

namespace {

enum CallbackId : uint32_t { kLaunch = 1, kCopy, kSynchronize, kProfilerStart, kProfilerStop };
constexpr const char* kCallbackNames[] = {"INVALID",          "cuLaunchKernel",  "cuMemcpyHtoD_v2",
                                          "cuCtxSynchronize", "cuProfilerStart", "cuProfilerStop"};

union Record {
  KernelActivity kernel;
  TransferActivity copy;
};

struct Queued {
  Record record;
  int64_t start_ns;
  int64_t end_ns;
};

struct Buffer {
  uint8_t* memory = nullptr;
  size_t bytes = 0;
  std::vector<Queued> queued;
};

uint64_t unix_ns() { return std::chrono::system_clock::now().time_since_epoch().count(); }

/// What cuptiFinalize undoes.
struct Settings {
  Cupti::Callback callback = nullptr;
  void* callback_data = nullptr;
  bool callback_on[std::size(kCallbackNames)] = {};
  bool kind_on[64] = {};
  uint64_t (*clock)() = unix_ns;
  int64_t first_ns = 0;
  uint64_t first_ticks = 0;
  Cupti::BufferRequested request = nullptr;
  Cupti::BufferCompleted complete = nullptr;
  uint32_t flush_period_ms = 0;
  std::vector<Buffer> buffers;
  size_t dropped = 0;
  uint32_t correlation = 0;
};

struct State : Settings {
  std::mutex mutex;
  /// Taken first, while buffers are on their way back.
  std::mutex delivery_mutex;
  std::once_flag worker_started;
  int64_t busy_until_ns[kDoubleDevices] = {};
  uint64_t threads[kDoubleDevices] = {};
};

// Never destroyed: the probe flushes in an exit handler.
State& state = *new State;
thread_local uint32_t current_device;
thread_local bool in_callback;
thread_local bool unsubscribed_in_callback;

int64_t now_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

/// The probe's clock and ours at one instant, even if the thread is preempted between the two.
std::pair<int64_t, uint64_t> read_both_clocks() {
  while (true) {
    const int64_t before_ns = now_ns();
    const uint64_t ticks = state.clock();
    if (now_ns() - before_ns < 20'000) return {before_ns, ticks};
  }
}

void enqueue(ActivityKind kind, Record record, int64_t duration_ns) {
  static const long kDropEvery = double_setting("drop-every");
  const std::lock_guard lock(state.mutex);
  int64_t& busy_until_ns = state.busy_until_ns[current_device];
  const int64_t start_ns = std::max(busy_until_ns + 1000, now_ns() + 3000);
  busy_until_ns =
      start_ns + static_cast<int64_t>(duration_ns * double_world(current_device).slowdown);
  double_note_use(current_device);
  if (!state.kind_on[kind]) return;
  if (state.buffers.empty() ||
      (state.buffers.back().queued.size() + 1) * sizeof record > state.buffers.back().bytes) {
    size_t most = 0;
    Buffer& buffer = state.buffers.emplace_back();
    state.request(&buffer.memory, &buffer.bytes, &most);
    if (buffer.memory == nullptr) state.buffers.pop_back();
  }
  if (state.buffers.empty() || (kDropEvery > 0 && state.correlation % kDropEvery == 0)) {
    ++state.dropped;
  } else {
    state.buffers.back().queued.push_back({record, start_ns, busy_until_ns});
  }
}

void deliver(Buffer& buffer) {
  static const long kUntimedEvery = double_setting("zero-times-every");
  const auto [now, now_ticks] = read_both_clocks();
  const double ticks_per_ns =
      static_cast<double>(now_ticks - state.first_ticks) / (now - state.first_ns);
  size_t used = 0;
  for (Queued& queued : buffer.queued) {
    const bool is_kernel = queued.record.kernel.kind == kKernelActivity;
    const bool timed =
        queued.end_ns <= now &&
        !(is_kernel && kUntimedEvery > 0 && queued.record.kernel.correlation % kUntimedEvery == 0);
    const auto ticks_at = [&](int64_t ns) -> uint64_t {
      return timed ? state.first_ticks + static_cast<uint64_t>((ns - state.first_ns) * ticks_per_ns)
                   : 0;
    };
    // A kernel's times and a copy's lie at the same place.
    queued.record.kernel.start = ticks_at(queued.start_ns);
    queued.record.kernel.end = ticks_at(queued.end_ns);
    std::memcpy(buffer.memory + used, &queued.record, sizeof queued.record);
    used += sizeof queued.record;
  }
  state.complete(nullptr, 0, buffer.memory, buffer.bytes, used);
}

void call_back(CallbackId id, const ApiCallback& call) {
  std::unique_lock lock(state.mutex);
  const Cupti::Callback callback = state.callback_on[id] ? state.callback : nullptr;
  void* const data = state.callback_data;
  lock.unlock();
  if (callback == nullptr) return;
  const bool outer = std::exchange(in_callback, true);
  callback(data, kDriverApi, id, &call);
  in_callback = outer;
  unsubscribed_in_callback = false;
}

/// Makes a driver call, with its two callbacks.
template <class Body>
int traced(CallbackId id, const void* parameters, const char* symbol, Body body) {
  const Status result = 0;
  std::unique_lock lock(state.mutex);
  ApiCallback call{.function = kCallbackNames[id],
                   .parameters = parameters,
                   .result = &result,
                   .symbol = symbol,
                   .context = reinterpret_cast<Context>(uintptr_t{current_device} + 1),
                   .context_id = current_device + 1,
                   .correlation = ++state.correlation};
  lock.unlock();
  call_back(id, call);
  body(call.correlation);
  call.is_exit = 1;
  call_back(id, call);
  return result;
}

/// Hands back the buffers whose records are all finished, or with kForcedFlush all.
void deliver_buffers(uint32_t flags, bool only_full) {
  const std::lock_guard delivery(state.delivery_mutex);
  std::unique_lock lock(state.mutex);
  if (state.buffers.empty() || (only_full && state.flush_period_ms == 0)) return;
  const auto finished = [now = now_ns()](const Queued& queued) { return queued.end_ns <= now; };
  const auto is_ready = [&](const Buffer& buffer) {
    return flags == kForcedFlush || std::ranges::all_of(buffer.queued, finished);
  };
  const auto waiting = std::stable_partition(state.buffers.begin(),
                                             state.buffers.end() - (only_full ? 1 : 0), is_ready);
  std::vector<Buffer> ready(state.buffers.begin(), waiting);
  state.buffers.erase(state.buffers.begin(), waiting);
  lock.unlock();
  // CUPTI promises no order either.
  std::for_each(ready.rbegin(), ready.rend(), deliver);
}

void start_worker() {
  std::thread([] {
    pthread_setname_np(pthread_self(), "cupti");
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      deliver_buffers(0, true);
    }
  }).detach();
}

Status locked(auto change) {
  const std::lock_guard lock(state.mutex);
  change();
  return 0;
}

}  // namespace

long double_setting(const char* name) {
  const char* all = std::getenv("DOUBLE");
  const char* found =
      all != nullptr ? std::strstr(all, (std::string(name) + "=").c_str()) : nullptr;
  return found != nullptr ? std::atol(found + std::strlen(name) + 1) : 0;
}

uint64_t double_threads_launched(uint32_t device) {
  const std::lock_guard lock(state.mutex);
  return state.threads[device];
}

void double_change_world(const DoubleWorld& world) { double_set_world(current_device, world); }

void double_set_device(uint32_t device) { current_device = device % kDoubleDevices; }

int cuInit(unsigned) {
  if (const long error = double_setting("init-error")) return static_cast<int>(error);
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  }
  return 0;
}

int cuLaunchKernel(const DoubleKernel* kernel, uint32_t blocks, uint32_t threads) {
  const struct {
    const DoubleKernel* function;
    LaunchShape shape;
  } parameters{kernel, {{blocks, 1, 1}, {threads, 1, 1}}};
  return traced(kLaunch, &parameters, kernel->symbol, [&](uint32_t correlation) {
    if (kernel->meanwhile) std::thread(kernel->meanwhile).join();
    // As on a real GPU, timing a kernel adds instructions to it.
    locked([&] {
      state.threads[current_device] += blocks * threads + (state.kind_on[kKernelActivity] ? 40 : 0);
    });
    enqueue(kKernelActivity,
            {.kernel = {.kind = kKernelActivity,
                        .registers = 64,
                        .device = current_device,
                        .stream = 7,
                        .grid = {blocks, 1, 1},
                        .block = {threads, 1, 1},
                        .correlation = correlation,
                        .name = kernel->symbol}},
            kernel->duration_ns);
  });
}

int double_launch(const char* symbol, int64_t duration_ns) {
  const DoubleKernel kernel{symbol, duration_ns};
  return cuLaunchKernel(&kernel, 1, 32);
}

int cuMemcpyHtoD(size_t bytes) {
  const size_t parameters[] = {0, 0, bytes};
  return traced(kCopy, parameters, nullptr, [&](uint32_t correlation) {
    enqueue(kCopyActivity,
            {.copy = {.kind = kCopyActivity,
                      .direction = 1,
                      .bytes = bytes,
                      .device = current_device,
                      .stream = 7,
                      .correlation = correlation}},
            static_cast<int64_t>(2000 + bytes / 20));
  });
}

int cuCtxSynchronize() {
  return traced(kSynchronize, nullptr, nullptr, [](uint32_t) {
    int64_t until_ns = 0;
    locked([&] { until_ns = state.busy_until_ns[current_device]; });
    std::this_thread::sleep_for(std::chrono::nanoseconds(until_ns - now_ns()));
  });
}

int cuProfilerStart() {
  return traced(kProfilerStart, nullptr, nullptr, [](uint32_t) {});
}
int cuProfilerStop() {
  return traced(kProfilerStop, nullptr, nullptr, [](uint32_t) {});
}

DOUBLE_EXPORT Status cuptiSubscribe(Cupti::Subscriber* subscriber, Cupti::Callback callback,
                                    void* data) {
  // As the real one crashes.
  if (unsubscribed_in_callback) std::abort();
  const std::lock_guard lock(state.mutex);
  if (double_setting("subscriber") != 0 || state.callback != nullptr) {
    return kCuptiMultipleSubscribers;
  }
  state.callback = callback;
  state.callback_data = data;
  *subscriber = reinterpret_cast<Cupti::Subscriber>(&state);
  return 0;
}

DOUBLE_EXPORT Status cuptiUnsubscribe(Cupti::Subscriber) {
  unsubscribed_in_callback = in_callback;
  return locked([] {
    state.callback = nullptr;
    std::ranges::fill(state.callback_on, false);
  });
}

DOUBLE_EXPORT Status cuptiFinalize() {
  const std::lock_guard delivery(state.delivery_mutex);
  return locked([] { static_cast<Settings&>(state) = {}; });
}

DOUBLE_EXPORT Status cuptiEnableAllDomains(uint32_t on, Cupti::Subscriber) {
  return locked([&] { std::ranges::fill(state.callback_on, on != 0); });
}

DOUBLE_EXPORT Status cuptiEnableDomain(uint32_t on, Cupti::Subscriber, CallbackDomain domain) {
  return domain != kDriverApi ? 0 : locked([&] { std::ranges::fill(state.callback_on, on != 0); });
}

DOUBLE_EXPORT Status cuptiEnableCallback(uint32_t on, Cupti::Subscriber, CallbackDomain domain,
                                         uint32_t id) {
  if (id >= std::size(kCallbackNames)) return 1;
  return domain != kDriverApi ? 0 : locked([&] { state.callback_on[id] = on != 0; });
}

DOUBLE_EXPORT Status cuptiGetCallbackName(CallbackDomain domain, uint32_t id, const char** name) {
  if (domain != kDriverApi || id >= std::size(kCallbackNames)) return 1;
  *name = kCallbackNames[id];
  return 0;
}

DOUBLE_EXPORT Status cuptiActivityRegisterTimestampCallback(uint64_t (*clock)()) {
  const std::lock_guard delivery(state.delivery_mutex);
  return locked([&] {
    state.clock = clock;
    std::tie(state.first_ns, state.first_ticks) = read_both_clocks();
  });
}

DOUBLE_EXPORT Status cuptiGetTimestamp(uint64_t* time) {
  return locked([&] { *time = state.clock(); });
}

DOUBLE_EXPORT Status cuptiActivityFlushPeriod(uint32_t ms) {
  return locked([&] { state.flush_period_ms = ms; });
}

DOUBLE_EXPORT Status cuptiActivityRegisterCallbacks(Cupti::BufferRequested request,
                                                    Cupti::BufferCompleted complete) {
  std::call_once(state.worker_started, start_worker);
  const std::lock_guard delivery(state.delivery_mutex);
  return locked([&] {
    state.request = request;
    state.complete = complete;
    if (state.first_ns == 0) std::tie(state.first_ns, state.first_ticks) = read_both_clocks();
  });
}

DOUBLE_EXPORT Status cuptiActivityEnable(ActivityKind kind) {
  if (const long error = double_setting("trace-error")) return static_cast<Status>(error);
  return locked([&] { state.kind_on[kind] = true; });
}

DOUBLE_EXPORT Status cuptiActivityDisable(ActivityKind kind) {
  return locked([&] { state.kind_on[kind] = false; });
}

DOUBLE_EXPORT Status cuptiActivityFlushAll(uint32_t flags) {
  while (flags == kForcedFlush && double_setting("stuck") != 0) pause();
  deliver_buffers(flags, false);
  return 0;
}

DOUBLE_EXPORT Status cuptiActivityGetNextRecord(uint8_t* buffer, size_t used,
                                                const uint8_t** record) {
  *record = *record == nullptr ? buffer : *record + sizeof(Record);
  return *record < buffer + used ? 0 : 12;
}

DOUBLE_EXPORT Status cuptiActivityGetNumDroppedRecords(Context, uint32_t, size_t* dropped) {
  return locked([&] {
    *dropped = state.dropped;
    state.dropped = 0;
  });
}

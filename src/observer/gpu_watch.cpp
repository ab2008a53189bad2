#include "observer/gpu_watch.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "observer/gpu_gauge.h"

namespace lagline::observer {
namespace {

/// An answer usually takes a millisecond or less.
constexpr int64_t kNvmlPatienceNs = 2'000'000'000;

struct StartedNvml {
  nvidia::Nvml functions{};
  nvidia::Problem problem = functions.open();
};

const StartedNvml& started_nvml() {
  static const StartedNvml kNvml;
  return kNvml;
}

}  // namespace

/// What the two threads share. It outlives the watch while NVML hangs.
struct GpuWatch::Errand {
  const ProcessClock clock;
  const int32_t pid;

  std::mutex mutex;
  std::condition_variable changed;
  std::map<uint32_t, std::string> uuids;
  /// When the open question was asked; 0 if there is none.
  int64_t asked_ns = 0;
  bool is_over = false;
  std::vector<GpuReading> readings;
  std::string problem;

  Errand(const ProcessClock& process_clock, int32_t process) : clock(process_clock), pid(process) {}

  void run() {
    std::map<uint32_t, std::optional<GpuGauge>> gauges;
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return is_over || asked_ns != 0; });
      if (is_over) return;
      const std::map<uint32_t, std::string> wanted = uuids;
      lock.unlock();
      for (const auto& [device, uuid] : wanted) {
        if (!gauges.contains(device)) gauges.emplace(device, find_gauge(device, uuid));
        std::optional<GpuGauge>& gauge = gauges.at(device);
        if (!gauge) continue;
        GpuReading reading = gauge->read(clock.ticks());
        const std::lock_guard adding(mutex);
        readings.push_back(std::move(reading));
      }
      lock.lock();
      asked_ns = 0;
    }
  }

  std::optional<GpuGauge> find_gauge(uint32_t device, const std::string& uuid) {
    const auto& [nvml, missing] = started_nvml();
    nvidia::Message reason = missing.line();
    if (!missing) {
      nvidia::Nvml::Device handle = nullptr;
      const nvidia::Status status = nvml.device_by_uuid(uuid.c_str(), &handle);
      const std::string as_instance = "MIG-" + std::string(format::after(uuid, "GPU-"));
      if (status == 0 || nvml.device_by_uuid(as_instance.c_str(), &handle) == 0)
        return GpuGauge(nvml, handle, device, pid);
      reason =
          nvidia::Message::of("NVML cannot see %s (%s)", uuid.c_str(), nvml.error_string(status));
    }
    const std::lock_guard lock(mutex);
    problem = reason.view();
    return std::nullopt;
  }
};

GpuWatch::~GpuWatch() {
  if (!errand_) return;
  const std::lock_guard lock(errand_->mutex);
  errand_->is_over = true;
  errand_->changed.notify_one();
}

void GpuWatch::tell_state(format::Scribe& scribe, bool is_last) {
  std::string reason = errand_->problem;
  const bool hangs =
      errand_->asked_ns != 0 && format::monotonic_ns() - errand_->asked_ns > kNvmlPatienceNs;
  if (reason.empty() && hangs) reason = "NVML did not answer";
  if (reason.empty() && !has_readings_) {
    if (!is_last) return;
    reason = "the process ended before its GPU was first looked at";
  }
  if (told_ != reason) scribe.set_source("gpu-witness", reason.empty(), reason);
  told_ = reason;
}

void GpuWatch::look(const format::Live& live, int32_t pid, const ProcessClock& clock,
                    format::Scribe& scribe, bool is_last) {
  const uint32_t in_use = live.gpus.in_use;
  if (in_use == 0) return;
  if (!errand_) {
    errand_ = std::make_shared<Errand>(clock, pid);
    try {
      std::thread(&Errand::run, errand_).detach();
    } catch (const std::system_error&) {
      errand_->problem = "the observer could start no thread for NVML";
    }
  }
  const std::lock_guard lock(errand_->mutex);
  for (GpuReading& reading : std::exchange(errand_->readings, {})) {
    reading.witness.neighbour = reading.neighbour;
    scribe.add(format::Stream::timeline, reading.witness);
    has_readings_ = true;
  }
  tell_state(scribe, is_last);
  if (is_last || errand_->asked_ns != 0) return;
  for (uint32_t device = 0; device < format::kMaxGpuDevices; ++device) {
    if ((in_use >> device & 1) == 0) continue;
    errand_->uuids.try_emplace(device, format::text_in(live.gpus.uuids[device]));
  }
  errand_->asked_ns = format::monotonic_ns();
  errand_->changed.notify_one();
}

}  // namespace lagline::observer

#include "probes/cuda/counter_totals.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

namespace lagline::cuda {
namespace {

struct CounterRequest {
  int32_t device;
  const char* metric;
  std::string_view label;

  bool applies_to(uint32_t wanted) const {
    return device < 0 || static_cast<uint32_t>(device) == wanted;
  }
};

format::List<CounterRequest, nvidia::kMaxCounters> counter_requests;
const char* run_folder;

/// Whether the values of separate stretches can be added: not so for ratios, rates and extremes.
bool is_additive(std::string_view metric) {
  return metric.ends_with(".sum") || metric.ends_with(".avg");
}

/// Locks a file in the run's folder, so that the ranks on one GPU do not race for its counters. A
/// mapping keeps the lock, since the program may close any descriptor. Returns false if another
/// process holds it. Where files cannot be locked, the driver still admits only one.
bool lock_device(const char* uuid, void*& mapping) {
  if (run_folder == nullptr) return true;
  const int file =
      open(Message::of("%s/%s.lock", run_folder, uuid).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return true;
  const bool taken = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!taken) {
    void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    if (page != MAP_FAILED) {
      madvise(page, 1, MADV_DONTFORK);
      mapping = page;
    }
  }
  close(file);
  return !taken;
}

}  // namespace

bool load_counter_requests() {
  char* setting = copy_setting(nvidia::kCountersVariable);
  if (setting == nullptr) return false;
  run_folder = copy_setting("LAGLINE_RUN");
  for (std::string_view rest = setting; !rest.empty() && !counter_requests.full();) {
    std::string_view entry = take_until(rest, ',');
    const auto device =
        static_cast<int32_t>(std::strtol(take_until(entry, ' ').data(), nullptr, 10));
    const std::string_view metric = take_until(entry, ' ');
    if (entry.empty()) continue;
    setting[metric.data() + metric.size() - setting] = '\0';
    counter_requests.push_back({device, metric.data(), entry});
  }
  return !counter_requests.empty();
}

bool is_asked_for(uint32_t device) {
  return std::any_of(counter_requests.begin(), counter_requests.end(),
                     [&](const CounterRequest& request) { return request.applies_to(device); });
}

bool DeviceCounters::claim(uint32_t device) {
  if (claimed_) return record_.owner;
  claimed_ = true;
  for (const CounterRequest& request : counter_requests) {
    const auto same = [&](const char* metric) { return std::strcmp(metric, request.metric) == 0; };
    if (request.applies_to(device) && std::none_of(metrics_, metrics_ + count_, same)) {
      metrics_[count_++] = request.metric;
    }
  }
  if (count_ == 0) return false;
  record_ = {.device = device,
             .owner = lock_device(driver.describe(static_cast<int>(device)).uuid, lock_mapping_)};
  recorder::emit(format::Stream::catalog, record_);
  return record_.owner;
}

void DeviceCounters::give_up() {
  if (lock_mapping_ != nullptr) munmap(lock_mapping_, 1);
  lock_mapping_ = nullptr;
}

void DeviceCounters::add(const double* values, Time time) {
  for (size_t i = 0; i < count_; ++i) sums_[i] += values[i];
  ++record_.intervals;
  record_.time += time;
  changed_ = true;
}

Message DeviceCounters::write(bool last) {
  Message missing;
  if (record_.intervals == 0 || !(changed_ || last)) return missing;
  changed_ = false;
  Batch batch(format::Stream::catalog);
  batch.add(record_);
  for (const CounterRequest& request : counter_requests) {
    for (size_t i = 0; i < count_ && request.applies_to(record_.device); ++i) {
      if (std::strcmp(metrics_[i], request.metric) != 0) continue;
      if (__builtin_isnan(sums_[i])) {
        missing = Message::of("the GPU gave no value for %s", request.metric);
      } else if (is_additive(request.metric) || (last && record_.intervals == 1)) {
        batch.add(format::Counter{request.label, static_cast<int32_t>(record_.device), sums_[i]});
      } else {
        missing = Message::of("%s cannot be added up over %u separate stretches", request.metric,
                              record_.intervals);
      }
    }
  }
  return missing;
}

}  // namespace lagline::cuda

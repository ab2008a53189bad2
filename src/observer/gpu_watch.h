// Witnesses the GPUs of one process. NVML can take seconds to start and can hang with its driver,
// so it is asked on a thread of its own, for which nobody waits.
#pragma once

#include <memory>

#include "format/scribe.h"
#include "observer/process_clock.h"

namespace lagline::observer {

class GpuWatch {
 public:
  GpuWatch() = default;
  ~GpuWatch();
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;

  /// Adds the readings since the last look, and asks for the next unless the process has ended. It
  /// costs one load for a process that uses no GPU. `pid` is 0 if it means nothing here.
  void look(const format::Live& live, int32_t pid, const ProcessClock& clock,
            format::Scribe& scribe, bool is_last);

 private:
  struct Errand;

  void tell_state(format::Scribe& scribe, bool is_last);

  std::shared_ptr<Errand> errand_;
  /// What the source last said, if it has been set.
  std::optional<std::string> told_;
  bool has_readings_ = false;
};

}  // namespace lagline::observer

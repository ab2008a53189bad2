// How `lagline run` tells the injected library what to sample and count. It looks the names up, so
// that the library needs no tables of events.
#pragma once

#include <cinttypes>

#include "format/hash.h"
#include "format/system_files.h"

namespace lagline::format {

/// Samples a second for each thread.
inline constexpr char kSampleRateVariable[] = "LAGLINE_SAMPLE_RATE";
/// No multiple of a round period, which a program paced by the clock might share.
inline constexpr int64_t kDefaultSampleRate = 59;
inline constexpr int64_t kHighestSampleRate = 1000;

/// One `counter_entry` after another.
inline constexpr char kCpuCountersVariable[] = "LAGLINE_CPU_COUNTERS";

enum class CounterLevel : uint8_t { user, kernel, both };

/// An event as perf_event_open takes it.
struct CounterEvent {
  /// The name is known, but stands for nothing on this CPU.
  static constexpr uint32_t kNoType = UINT32_MAX;

  uint32_t type = kNoType;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  CounterLevel level = CounterLevel::user;
  /// cpu_model() where the numbers hold for one kind of CPU only, else 0. The command may be given
  /// on a login node and run elsewhere.
  uint64_t model = 0;
  /// As the user wrote it.
  char label[96] = {};
};

/// Tells kinds of CPU apart.
inline uint64_t cpu_model() {
  char buffer[4096];
  const std::string_view text = read_start("/proc/cpuinfo", buffer);
  uint64_t hash = 1;
  for (const char* key : {"vendor_id", "cpu family", "model\t", "CPU implementer", "CPU part"}) {
    hash = hash_text(before(after(text, key), '\n'), hash);
  }
  return hash | 1;
}

inline Text<256> counter_entry(const CounterEvent& event) {
  return Text<256>("%" PRIx32 "/%" PRIx64 "/%" PRIx64 "/%" PRIx64 "/%x/%" PRIx64 "/%s,", event.type,
                   event.config, event.config1, event.config2, static_cast<unsigned>(event.level),
                   event.model, event.label);
}

inline CounterEvent parse_counter_entry(std::string_view entry) {
  const auto next = [&] {
    const uint64_t value = hexadecimal_at(entry);
    entry = after(entry, "/");
    return value;
  };
  CounterEvent event{static_cast<uint32_t>(next()),     next(), next(), next(),
                     static_cast<CounterLevel>(next()), next()};
  copy_text(before(entry, ','), event.label);
  return event;
}

}  // namespace lagline::format

// What the parts of the CUDA probe share.
//
// It has no thread of its own. The program's threads get a callback around each CUDA call
// (api_calls). CUPTI's thread hands over buffers of finished operations (activity), which are
// summed at once (ledger) and put in order later (timeline). Those two do what is periodic
// (upkeep). All of it stops while the program's own profiler has CUPTI (handover).
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "format/gpu_records.h"
#include "probes/cuda/nvidia/libraries.h"
#include "recorder/bounded_table.h"
#include "recorder/calls.h"
#include "recorder/keep_errno.h"
#include "recorder/lock.h"

namespace lagline::cuda {

using format::Domain;
using format::Role;
using format::Time;
using nvidia::Message;
using nvidia::Problem;
using nvidia::Status;
using recorder::BoundedTable;
using recorder::Guard;
using recorder::hash_of;
using recorder::KeepErrno;
using recorder::Lock;
using recorder::PackedKey;

extern nvidia::Driver driver;
extern nvidia::Cupti cupti;

inline Time ticks_for_ms(int64_t ms) { return recorder::ticks_for_ns(ms * 1'000'000); }

/// Says what the source "cuda" may have missed. Each reason, a literal, is kept once.
void add_caveat(const char* reason);

/// Registers the last flush again, so that it comes before exit handlers that CUPTI or the runtime
/// have added since.
void renew_exit_handler();

/// While one of these lives, no probe records the thread's calls, such as CUPTI's waits in a flush.
class Unrecorded {
 public:
  Unrecorded() : thread_(std::exchange(recorder::current_thread, &ignored_)) {}
  ~Unrecorded() { recorder::current_thread = thread_; }
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  static constinit inline recorder::Thread ignored_ = {.gate = recorder::kIgnored};
  recorder::Thread* thread_;
};

template <class T>
T* reserve_array(size_t count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): an array may hold pointers.
  return static_cast<T*>(recorder::reserve(count * sizeof(T)));
}

/// A copy of a variable, since the program may change its environment. Null if it is not set.
inline char* copy_setting(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return nullptr;
  const size_t bytes = std::strlen(value) + 1;
  char* copy = reserve_array<char>(bytes);
  if (copy != nullptr) std::memcpy(copy, value, bytes);
  return copy;
}

/// Whether an injection variable's value, which may be null, is this library.
inline bool names_guest(const char* value) {
  return value != nullptr && std::strstr(value, "liblagline") != nullptr;
}

/// Takes the text before the first `separator`, and that too, off `text`.
inline std::string_view take_until(std::string_view& text, char separator) {
  const size_t length = std::min(text.find(separator), text.size());
  const std::string_view part(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return part;
}

/// Gathers records, so that the recorder's queue is locked once for many.
class Batch {
 public:
  explicit Batch(format::Stream stream) : stream_(stream) {}
  ~Batch() { send(); }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  template <class Record>
  void add(const Record& record) {
    if (encoder_.add(record)) return;
    send();
    encoder_.add(record);
  }

 private:
  void send() {
    if (encoder_.size() > 0) recorder::emit_encoded(stream_, {encoder_.data(), encoder_.size()});
    encoder_.clear();
  }

  format::Stream stream_;
  uint8_t buffer_[8192];
  format::Encoder encoder_{buffer_, sizeof buffer_};
};

}  // namespace lagline::cuda

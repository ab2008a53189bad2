// The files that a job's processes and their observer share: where they lie, how they get their
// pages, and how their users tell that the others live. The injected code uses all of it.
//
// A file's name is a token. Its upper half stands for the job on this host, and its lower half is
// zero for the job's board and random for a process's live mapping.
#pragma once

#include <atomic>
#include <cstdint>

#include "format/system_files.h"

namespace lagline::format {

/// A value with one writer, which others may read at any time.
template <class T>
class Shared {
 public:
  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) { set(get() + amount); }
  /// Whoever sees this value through acquire() also sees the stores before it.
  void publish(T value) { value_.store(value, std::memory_order_release); }
  T acquire() const { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<T> value_;
};

/// The second is for hosts on which the first is missing, read-only or too small.
inline constexpr const char* kSharedFolders[] = {"/dev/shm", "/tmp"};
inline constexpr std::string_view kSharedPrefix = "lagline-";
/// No system has larger pages.
inline constexpr size_t kLargestPageBytes = 64 << 10;

constexpr uint64_t job_of_token(uint64_t token) { return token >> 32 << 32; }
/// Writes no more than a few dozen bytes to the stack, unlike printf.
struct SharedPath {
  SharedPath(const char* folder, uint64_t token);
  const char* c_str() const { return text; }

  char text[40] = {};
};
/// 0 if the name is not a token's.
uint64_t token_of_name(std::string_view name);

/// What a job may take in this folder, given what it holds there already: a tenth of the whole, and
/// of what others leave. 0 where a store to a page that we hold could fail, as under copy-on-write.
int64_t share_of_folder(const char* folder, int64_t held_bytes);

/// Opens one of this user's own files, and nothing that another has put in its place.
int open_shared(const char* path, int more_flags = 0);

/// The locks on a shared file. One lasts as long as the open file that took it, and so as long as a
/// mapping made from that: it ends with its process, or with an exec, and needs no descriptor.
enum class Hold : uint8_t {
  user,      ///< The recorded process; on a board, each `lagline run`. Any number may hold it.
  observer,  ///< The one who writes the records: the observer, or a salvage.
  set_up,    ///< The one who makes a board.
};
bool take_hold(int file, Hold hold);
void drop_hold(int file, Hold hold);
/// Whether another open file has it.
bool is_held(int file, Hold hold);

/// Allocates the pages behind part of a shared mapping, so that no store there can raise SIGBUS.
bool allocate_pages(void* start, size_t bytes);

/// Sleeps while a shared word holds `value`, for at most `timeout_ns`. Not a cancellation point.
void await_change(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns);
/// Adds one to a shared word, and wakes all who wait for that.
void ring(std::atomic<uint32_t>& word);

/// Whether `ulimit -f` allows a file of this size. Going beyond it would raise SIGXFSZ.
bool file_may_grow_to(uint64_t size_bytes);

/// A clock as the kernel gives it, past any library that fakes the time. -1 if it has none such.
int64_t kernel_clock_ns(int clock);

}  // namespace lagline::format

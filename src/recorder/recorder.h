// What probes use of the recorder, apart from the per-call functions in calls.h.
//
// All code in recorder/ and probes/ is a guest in somebody's program:
// - It links against libc alone: no libstdc++ at run time, so no new, no exceptions, no guarded
//   function-local statics and no global constructors or destructors. Header-only parts of the
//   standard library are fine. Other libraries are opened privately, on demand.
// - It takes memory from reserve(), never from malloc, and every table is bounded.
// - It exports only what it intercepts, keeps errno, and never aborts or waits without a limit.
// - Exceptions, thread cancellation and longjmp may pass through its frames.
// - It sends no message, opens no socket and adds no fence.
// - On trouble it says so once, stops recording and lets the program go on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "format/encoder.h"
#include "format/records.h"

#define LAGLINE_EXPORT extern "C" __attribute__((visibility("default")))

namespace lagline::recorder {

using format::Domain;
using format::Role;
using format::Stream;
using format::Time;

/// A function or a label. Its address is its identity: define it as a constant, or get it from
/// intern().
struct Name {
  Domain domain;
  Role role;
  std::string_view text;
};

/// The one Name with this text, which is copied. Takes no lock for a text seen before. When the
/// table is full, new texts share the name "(other)".
const Name& intern(Domain domain, Role role, std::string_view text);

/// Starts recording if it has not started, and says that the process is worth a file. Returns
/// whether the process is being recorded. It is not if LAGLINE_RUN is unset, unless `alone` is
/// given: that is for a probe that the user named directly, and makes a run in the working
/// directory.
bool start(bool alone = false);

/// Runs `hook` whenever a recording has started, in the child of a fork too. Call it from a
/// constructor of priority 101.
void at_start(void (*hook)());

/// Whether the user left this source, such as "cuda", on.
bool enabled(std::string_view source);
/// Whether --trace was given. Valid after start().
bool tracing();

/// Says whether a domain or witness works, and if not, or not fully, why.
void set_source(std::string_view name, bool active, std::string_view reason = {});
/// Leaves a line for the report. Repeats are dropped, and so is all beyond a few dozen lines.
void note(std::string_view text);

/// Queues encoded records for the file, all or none. Takes a lock; if the queue is full it waits a
/// moment, and then counts them as dropped. At most 64 KB at once.
bool emit_encoded(Stream stream, std::span<const uint8_t> records);

template <class Record>
bool emit(Stream stream, const Record& record) {
  uint8_t buffer[format::kMaxTextBytes + 512];
  format::Encoder encoder(buffer, sizeof buffer);
  return encoder.add(record) && emit_encoded(stream, {encoder.data(), encoder.size()});
}

/// Has the queued records written, and waits a bounded time for that. It is for the rare record
/// without which a file means little.
void write_now();

/// The id by which records refer to a name; 0 if the process is not being recorded. Takes a lock.
uint32_t name_id(const Name& name);
/// Counts records or events that a probe had to drop. The run is then incomplete.
void count_dropped(uint64_t count);

/// While paused, calls pass unrecorded on all threads.
void set_paused(bool paused);
/// Runs `hook` in set_paused().
void at_pause(void (*hook)(bool paused));
/// Says that the process is about to end by a call such as MPI_Abort.
void expect_abort(int code);

/// Runs `hook` on the exiting thread just before the last write, after the program's own exit
/// handlers and destructors.
void at_finish(void (*hook)());
/// Runs `hook` on the recorder's helper thread, about once a second and before the last write. That
/// thread does not share the program's file descriptors, so the hook must not call other libraries.
void at_flush(void (*hook)());

/// Zeroed private memory, of which only the pages that get touched count. Null if there is none.
void* reserve(size_t bytes);
void release(void* memory, size_t bytes);

/// Starts a detached thread that gets no signals and whose calls are not recorded.
bool start_own_thread(void (*body)());

}  // namespace lagline::recorder

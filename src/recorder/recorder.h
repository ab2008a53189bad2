// What probes use of the recorder, apart from the per-call functions in calls.h.
//
// All code in recorder/ and probes/ is a guest in somebody's program:
// - It links against libc alone: no libstdc++ at run time, so no new, no exceptions, no guarded
//   function-local statics and no global constructors or destructors. Header-only parts of the
//   standard library are fine. Other libraries are opened privately, on demand.
// - It takes memory from reserve(), never from malloc, and every table is bounded.
// - It exports only what it intercepts, keeps errno, and never aborts or waits without a limit.
// - Exceptions, thread cancellation and longjmp may pass through its frames.
// - It sends no message, opens no socket, adds no fence, starts no thread and writes no file. On
//   its usual path it makes no system call, and after is_hands_off() none at all.
// - It may be called on a stack of 5 KB, so it keeps no large buffer there; see spare_stack.h.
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

/// Whether this process counts its calls, or may come to. Valid in any constructor.
bool may_record();

/// Whether it counts its calls now. Starts nothing.
bool is_counting();

/// Whether it is among many short processes, and must last a little longer before it counts.
bool start_is_put_off();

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

/// Puts records at `out`, which has room for `bytes`, and returns their size.
struct Writer {
  size_t (*write)(const void* context, uint8_t* out, size_t bytes);
  const void* context;
};

/// Queues records for the file, all or none. Takes a lock; if the queue is full it waits a moment,
/// and then counts them as dropped.
bool emit_with(Stream stream, size_t most_bytes, Writer writer);
/// The same, for at most 64 KB of records that are encoded already.
bool emit_encoded(Stream stream, std::span<const uint8_t> records);

template <class Record>
bool emit(Stream stream, const Record& record) {
  const auto encode = [](const void* context, uint8_t* out, size_t bytes) {
    format::Encoder encoder(out, bytes);
    encoder.add(*static_cast<const Record*>(context));
    return encoder.size();
  };
  return emit_with(stream, format::kMaxTextBytes + 512, {encode, &record});
}

/// Whether nobody takes the queued records. What a later record would replace can be left out then.
bool has_backlog();

/// Asks the observer to write the queued records now. It is for the rare record without which a
/// file means little.
void write_soon();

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
/// Runs `hook` in _exit, unless a signal handler may have called that. There is room for one.
void at_immediate_exit(void (*hook)());
/// Runs `hook` on one of the program's threads as it makes a call, about once a second, and before
/// the process ends or becomes another program. It may be in a signal handler.
void at_intervals(void (*hook)());

/// Runs `hook` before a descriptor is closed through syscall().
void at_bare_close(void (*hook)(int descriptor));

/// Zeroed private memory, of which only the pages that get touched count. Null if there is none.
void* reserve(size_t bytes);
void release(void* memory, size_t bytes);

}  // namespace lagline::recorder

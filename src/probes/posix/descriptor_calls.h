// Calls on an open file. They are inlined into their entry points: on kernels that guard against
// speculation, each frame that waits for a system call costs a mispredicted return.
#pragma once

#include <aio.h>

#include "probes/posix/call.h"
#include "probes/posix/descriptors.h"

namespace lagline::posix {

template <IoKind kKind>
[[gnu::always_inline]] inline Word use_descriptor(Id id, const Arguments& given, Caller caller) {
  const Function& function = function_of(id);
  const int descriptor = given.integer(function.at);
  const Entry file = file_of(descriptor, caller);
  if (file == kForeign) [[unlikely]] {
    if (kKind == IoKind::write) note_other_output();
    return forward(id, given);
  }
  Call call(function.name, caller, opened_by_mpi(file));
  const Word result = forward(id, given);
  const bool moves_bytes = kKind == IoKind::read || kKind == IoKind::write;
  call.end(file, kKind, moves_bytes ? bytes_in(result) : 0, {descriptor});
  return result;
}

/// libc's own threads do the work, out of our sight. So the bytes count as they are asked for.
inline Word queue_request(Id id, const Arguments& given, Caller caller, IoKind kind) {
  const int descriptor = given.pointer<aiocb>(0)->aio_fildes;
  const uint64_t bytes = given.pointer<aiocb>(0)->aio_nbytes;
  const Entry file = file_of(descriptor, caller);
  if (file == kForeign) return forward(id, given);
  Call call(function_of(id).name, caller, opened_by_mpi(file));
  const Word result = forward(id, given);
  call.end(file, kind, static_cast<int>(result) == 0 ? bytes : 0, {descriptor});
  return result;
}

[[gnu::always_inline]] inline Word reading(Id id, const Arguments& given, Caller caller) {
  return use_descriptor<IoKind::read>(id, given, caller);
}

[[gnu::always_inline]] inline Word writing(Id id, const Arguments& given, Caller caller) {
  return use_descriptor<IoKind::write>(id, given, caller);
}

[[gnu::always_inline]] inline Word syncing(Id id, const Arguments& given, Caller caller) {
  return use_descriptor<IoKind::sync>(id, given, caller);
}

[[gnu::always_inline]] inline Word on_descriptor(Id id, const Arguments& given, Caller caller) {
  // A forked child that only prepares its descriptors for an exec is not worth a recording.
  if (!state()->started.load(std::memory_order_relaxed)) return forward(id, given);
  return use_descriptor<IoKind::metadata>(id, given, caller);
}

[[gnu::always_inline]] inline Word closing(Id id, const Arguments& given, Caller caller) {
  const Entry file = entry_of(given.integer(0));
  // First, since another thread may be given the number at once.
  forget(given.integer(0));
  if (file == kUnknown || file == kForeign || must_pass(caller)) return forward(id, given);
  Call call(function_of(id).name, caller, opened_by_mpi(file));
  const Word result = forward(id, given);
  call.end(file, IoKind::metadata, 0, {});
  return result;
}

/// The time goes to the file that is written, if there is one.
inline Word copying(Id id, const Arguments& given, Caller caller) {
  const Function& function = function_of(id);
  const int out = given.integer(function.at);
  const int in = given.integer(function.at == 0 ? 1 : 0);
  const Entry written = file_of(out, caller);
  const Entry source = file_of(in, caller);
  if (written == kForeign && source == kForeign) return forward(id, given);
  Call call(function.name, caller, opened_by_mpi(written | source));
  const Word result = forward(id, given);
  if (written == kForeign) {
    call.end(source, IoKind::read, bytes_in(result), {in});
  } else if (call.end(written, IoKind::write, bytes_in(result), {out}) && source != kForeign) {
    add_to_file(source, IoKind::read, bytes_in(result), 0);
  }
  return result;
}

inline Word queueing_read(Id id, const Arguments& given, Caller caller) {
  return queue_request(id, given, caller, IoKind::read);
}

inline Word queueing_write(Id id, const Arguments& given, Caller caller) {
  return queue_request(id, given, caller, IoKind::write);
}

}  // namespace lagline::posix

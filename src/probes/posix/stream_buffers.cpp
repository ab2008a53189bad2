// The system calls that stdio makes; see streams.h.
#include <dlfcn.h>

#include <algorithm>

#include "probes/posix/call.h"
#include "probes/posix/descriptors.h"
#include "probes/posix/streams.h"
#include "recorder/linkage.h"

namespace lagline::posix {
namespace {

/// The function that the program called, if it is one of ours and has not been left by a longjmp.
Id stdio_call_around(Id own, Caller& caller) {
  constexpr uintptr_t kMostStdioStackBytes = 64 << 10;
  if (local.stdio_caller.sp - caller.sp >= kMostStdioStackBytes) return own;
  caller = local.stdio_caller;
  return local.stdio_function;
}

Entry file_of_stream(const FILE* stream, Caller caller) {
  // libc marks the streams that it opens for itself, as for /etc/passwd, as not to be cancelled.
  constexpr int kNotCancelled = 2;
  const Entry entry = entry_of(stream->_fileno);
  if (entry == kForeign || (entry == kUnknown && (stream->_flags2 & kNotCancelled) != 0)) {
    return kForeign;
  }
  // A forked child must not begin a recording as it exits, with nobody left to finish it.
  if (!state()->started.load(std::memory_order_relaxed)) return kForeign;
  return file_of(stream->_fileno, caller);
}

template <Id kId, IoKind kKind>
ssize_t move_buffer(FILE* stream, void* bytes, ssize_t size) {
  const auto real = next<ssize_t(FILE*, void*, ssize_t)>(kId);
  Caller caller = LAGLINE_CALLER();
  const Id id = stdio_call_around(kId, caller);
  const Entry file = file_of_stream(stream, caller);
  if (file == kForeign) {
    if (kKind == IoKind::write) note_other_output();
    return real(stream, bytes, size);
  }
  Call call(function_of(id).name, caller, opened_by_mpi(file));
  const ssize_t result = real(stream, bytes, size);
  if (call.end(file, kKind, bytes_in(result), {stream->_fileno})) {
    count_stdio(kId, id == kId ? 1 : 0, bytes_in(result));
  }
  return result;
}

int close_buffer(FILE* stream) {
  const auto real = next<int(FILE*)>(Id::of__IO_file_close);
  Caller caller = LAGLINE_CALLER();
  const Id id = stdio_call_around(Id::of__IO_file_close, caller);
  const Entry file = entry_of(stream->_fileno);
  forget(stream->_fileno);
  if (file == kUnknown || file == kForeign || must_pass(caller)) return real(stream);
  Call call(function_of(id).name, caller, opened_by_mpi(file));
  const int result = real(stream);
  call.end(file, IoKind::metadata, 0, {});
  return result;
}

/// The entries of glibc's `struct _IO_jump_t`. Old programs embed it, so its layout cannot change.
constexpr size_t kJumpEntries = 21;

/// Finds the entry by what it holds, so a table that is not as expected stays as it is.
bool replace_entry(void** table, Id id, void* ours) {
  void** end = table + kJumpEntries;
  if (std::find(table, end, ours) != end) return true;
  void** slot = std::find(table, end, next<void>(id));
  const recorder::LoadedModule libc = recorder::find_module(reinterpret_cast<uintptr_t>(table));
  return slot != end && libc && recorder::Linkage(libc).rebind(slot, ours);
}

/// Close comes first: without it, descriptors would be learnt and never forgotten.
bool follow_table(const char* name) {
  auto** table = static_cast<void**>(dlsym(RTLD_NEXT, name));
  if (table == nullptr) {
    dlerror();
    return false;
  }
  const auto reader = move_buffer<Id::of__IO_file_read, IoKind::read>;
  const auto writer = move_buffer<Id::of__IO_file_write, IoKind::write>;
  return replace_entry(table, Id::of__IO_file_close, reinterpret_cast<void*>(close_buffer)) &&
         replace_entry(table, Id::of__IO_file_read, reinterpret_cast<void*>(reader)) &&
         replace_entry(table, Id::of__IO_file_write, reinterpret_cast<void*>(writer));
}

}  // namespace

extern "C" {
void _IO_list_lock();
void _IO_list_unlock();
FILE* _IO_iter_begin();
}

bool follow_stream_buffers() {
  // The child of a fork has them already, and may be in a signal handler.
  static constinit bool followed = false;
  followed = followed || (follow_table("_IO_file_jumps") && follow_table("_IO_wfile_jumps"));
  return followed;
}

void count_unflushed_streams() {
  if (state()->paused) return;
  _IO_list_lock();
  for (const FILE* stream = _IO_iter_begin(); stream != nullptr; stream = stream->_chain) {
    const int64_t bytes = stream->_IO_write_ptr - stream->_IO_write_base;
    if (bytes <= 0 || descriptor_of(stream) < 0) continue;
    const Entry file = file_of_stream(stream, LAGLINE_CALLER());
    if (file == kForeign) continue;
    add_to_file(file, IoKind::write, bytes, 0);
    count_stdio(Id::of__IO_file_write, 0, bytes);
  }
  _IO_list_unlock();
}

}  // namespace lagline::posix

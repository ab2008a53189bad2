// The path is read only once the kernel has read it: a bad pointer is an error for the program, and
// must not be a crash.
#include "probes/posix/path_calls.h"

#include <fcntl.h>

#include <cerrno>

#include "probes/posix/calls.h"

namespace lagline::posix {
namespace {

bool may_record(Caller caller) {
  return state()->started.load(std::memory_order_acquire) && !must_pass(caller);
}

/// Empty if the call may have failed before it came to the path.
std::string_view given_path(const char* path, bool failed) {
  const bool was_read = !failed || errno == ENOENT || errno == EEXIST || errno == EACCES ||
                        errno == ENOTDIR || errno == EISDIR || errno == ENOTEMPTY;
  return was_read && path != nullptr ? path : "";
}

}  // namespace

[[gnu::noinline, gnu::flatten]] PathCall::PathCall(Id id, Caller caller, bool opens)
    : function_(function_of(id)),
      seen_(may_record(caller)),
      owner_(seen_ ? owner_of(caller) : Owner::plumbing) {
  if (owner_ == Owner::program || (opens && owner_ == Owner::mpi_io)) [[likely]] {
    call_.emplace(function_.name, caller, owner_ == Owner::mpi_io);
  }
}

void PathCall::end_by_name(std::string_view path) {
  if (path.empty() || is_system_path(path)) return call_->drop();
  call_->end(kByName, IoKind::metadata, 0, {.path = path});
}

[[gnu::noinline]] void PathCall::end(const Arguments& given, bool failed) {
  if (call_) end_by_name(given_path(given.pointer<char>(function_.at), failed));
}

[[gnu::noinline]] void PathCall::end_open(const Arguments& given, int descriptor) {
  if (!call_) return seen_ ? remember(descriptor, kForeign) : forget(descriptor);
  if (!state()->started) return;
  const std::string_view path = given_path(given.pointer<char>(function_.at), descriptor < 0);
  if (descriptor < 0) return end_by_name(owner_ == Owner::program ? path : "");
  if (owner_ == Owner::mpi_io && is_mpi_io_helper(path)) return remember(descriptor, kForeign);
  Entry file = opened_file(descriptor, function_.at == 1 ? given.integer(0) : AT_FDCWD, path);
  if (file != kForeign && owner_ == Owner::mpi_io) {
    sums_of(file).mpi_io = true;
    file |= kOpenedByMpi;
  }
  remember(descriptor, file);
  file != kForeign ? void(call_->end(file, IoKind::open, 0, {descriptor})) : call_->drop();
}

Word syncing_all(Id id, const Arguments& given, Caller caller) {
  if (!may_record(caller)) return forward(id, given);
  Call call(function_of(id).name, caller, false);
  const Word result = forward(id, given);
  call.end(kByName, IoKind::sync, 0, {});
  return result;
}

}  // namespace lagline::posix

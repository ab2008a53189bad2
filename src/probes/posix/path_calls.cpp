// Calls that name a file. The path is read only once the kernel has read it: a bad pointer is an
// error for the program, and must not be a crash.
#include <fcntl.h>

#include <cerrno>

#include "probes/posix/call.h"
#include "probes/posix/callers.h"
#include "probes/posix/calls.h"
#include "probes/posix/descriptors.h"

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

void end_by_name(Call& call, std::string_view path) {
  if (path.empty() || is_system_path(path)) return call.drop();
  call.end(kByName, IoKind::metadata, 0, {.path = path});
}

/// `descriptor_in` gives the descriptor of a result, or -1.
Word open_path(Id id, const Arguments& given, Caller caller, int (*descriptor_in)(Word)) {
  const bool seen = may_record(caller);
  const Owner owner = seen ? owner_of(caller) : Owner::plumbing;
  if (owner == Owner::plumbing) {
    const Word result = forward(id, given);
    seen ? remember(descriptor_in(result), kForeign) : forget(descriptor_in(result));
    return result;
  }

  const Function& function = function_of(id);
  Call call(function.name, caller, owner == Owner::mpi_io);
  const Word result = forward(id, given);
  if (!state()->started) return result;
  const int descriptor = descriptor_in(result);
  const std::string_view path = given_path(given.pointer<char>(function.at), descriptor < 0);
  if (descriptor < 0) {
    end_by_name(call, owner == Owner::program ? path : "");
    return result;
  }
  if (owner == Owner::mpi_io && is_mpi_io_helper(path)) {
    remember(descriptor, kForeign);
    return result;
  }
  Entry file = opened_file(descriptor, function.at == 1 ? given.integer(0) : AT_FDCWD, path);
  if (file != kForeign && owner == Owner::mpi_io) {
    sums_of(file).mpi_io = true;
    file |= kOpenedByMpi;
  }
  remember(descriptor, file);
  file != kForeign ? void(call.end(file, IoKind::open, 0, {descriptor})) : call.drop();
  return result;
}

}  // namespace

Word opening(Id id, const Arguments& given, Caller caller) {
  return open_path(id, given, caller, [](Word result) { return static_cast<int>(result); });
}

Word opening_stream(Id id, const Arguments& given, Caller caller) {
  return open_path(id, given, caller,
                   [](Word result) { return descriptor_of(reinterpret_cast<FILE*>(result)); });
}

Word on_path(Id id, const Arguments& given, Caller caller) {
  if (!may_record(caller) || owner_of(caller) != Owner::program) return forward(id, given);
  const Function& function = function_of(id);
  Call call(function.name, caller, false);
  const Word result = forward(id, given);
  end_by_name(call, given_path(given.pointer<char>(function.at), static_cast<int>(result) != 0));
  return result;
}

Word syncing_all(Id id, const Arguments& given, Caller caller) {
  if (!may_record(caller)) return forward(id, given);
  Call call(function_of(id).name, caller, false);
  const Word result = forward(id, given);
  call.end(kByName, IoKind::sync, 0, {});
  return result;
}

}  // namespace lagline::posix

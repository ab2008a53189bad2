// Calls that name a file. As in descriptor_calls.h, only the entry point's frame waits for the
// system call. What comes before and after it is shared by all of them.
#pragma once

#include <optional>

#include "probes/posix/call.h"
#include "probes/posix/callers.h"
#include "probes/posix/descriptors.h"

namespace lagline::posix {

class PathCall {
 public:
  PathCall(Id id, Caller caller, bool opens);

  /// `descriptor` is -1 if the call failed.
  void end_open(const Arguments& given, int descriptor);
  void end(const Arguments& given, bool failed);

 private:
  void end_by_name(std::string_view path);

  const Function& function_;
  bool seen_;
  Owner owner_;
  /// Empty if the call is not the program's.
  std::optional<Call> call_;
};

[[gnu::always_inline]] inline Word opening(Id id, const Arguments& given, Caller caller) {
  PathCall call(id, caller, /*opens=*/true);
  const Word result = forward(id, given);
  call.end_open(given, static_cast<int>(result));
  return result;
}

[[gnu::always_inline]] inline Word opening_stream(Id id, const Arguments& given, Caller caller) {
  PathCall call(id, caller, /*opens=*/true);
  const Word result = forward(id, given);
  call.end_open(given, descriptor_of(reinterpret_cast<FILE*>(result)));
  return result;
}

[[gnu::always_inline]] inline Word on_path(Id id, const Arguments& given, Caller caller) {
  PathCall call(id, caller, /*opens=*/false);
  const Word result = forward(id, given);
  call.end(given, static_cast<int>(result) != 0);
  return result;
}

}  // namespace lagline::posix

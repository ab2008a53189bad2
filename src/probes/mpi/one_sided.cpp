// One-sided communication. Its bytes are those that it touches at the target.

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

/// Either (..., target, displacement, count, datatype, ...) or, for one element, (..., datatype,
/// target, ...). A request may follow the window.
template <Language kLanguage, size_t kTargetAt, bool kOneElement>
Word access_window(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  const Communicator& window = call.communicator(entry.at, Object::window);
  const int target = call.integer(kTargetAt);
  const int32_t peer = window.peers->world_rank(target);
  if (!call.begin(peer, window.group)) return call.pass();
  const int error = call.forward(entry.arity);
  Work work;
  if (error == kSuccess) {
    work = {.peer = peer, .object = window.group};
    if (target >= 0) {
      work.bytes = kOneElement ? call.bytes_of(1, kTargetAt - 1) : call.bytes(kTargetAt + 2);
    }
    if (entry.arity > entry.at + 1) follow(call, entry.at + 1, other_operation(peer, window.group));
  }
  return call.end(error, work);
}

}  // namespace

constinit const Shape kPut{LAGLINE_HANDLERS(access_window, 3, false)};
constinit const Shape kGetAccumulate{LAGLINE_HANDLERS(access_window, 6, false)};
constinit const Shape kFetchAndOp{LAGLINE_HANDLERS(access_window, 3, true)};
constinit const Shape kCompareAndSwap{LAGLINE_HANDLERS(access_window, 4, true)};

}  // namespace lagline::mpi

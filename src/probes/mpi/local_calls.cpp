// Calls that move no data.

#include "probes/mpi/call.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

template <Language kLanguage>
Word plain(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  return call.end(call.forward_blindly());
}

double read_mpi_clock(const EntryPoint& entry, Frame& frame) {
  const auto next = reinterpret_cast<double (*)()>(entry.next.load(std::memory_order_relaxed));
  Call<Language::c> call(entry, frame);
  if (!call.begin()) return next();
  const double seconds = next();
  call.end(0);
  return seconds;
}

template <Language kLanguage, Object kObject>
Word on_object(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  const uint32_t group = call.communicator(entry.at, kObject).group;
  if (!call.begin(kNoPeer, group)) return call.pass();
  return call.end(call.forward_blindly(), {.object = group});
}

/// The window comes last.
template <Language kLanguage>
Word on_target(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  const Communicator& window = call.communicator(entry.arity - 1, Object::window);
  const Work work{.peer = window.peers->world_rank(call.integer(entry.at)), .object = window.group};
  if (!call.begin(work.peer, work.object)) return call.pass();
  return call.end(call.forward_blindly(), work);
}

}  // namespace

constinit const Shape kPlain{LAGLINE_HANDLERS(plain), false};
constinit const Shape kClock{{{.clock = read_mpi_clock}, {.clock = read_mpi_clock}}, false};
constinit const Shape kOnComm{LAGLINE_HANDLERS(on_object, Object::communicator)};
constinit const Shape kOnWindow{LAGLINE_HANDLERS(on_object, Object::window)};
constinit const Shape kOnTarget{LAGLINE_HANDLERS(on_target)};

}  // namespace lagline::mpi

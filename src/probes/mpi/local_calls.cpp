// Calls that move no data.

#include "probes/mpi/call.h"
#include "probes/mpi/shapes.h"
#include "recorder/budget.h"

namespace lagline::mpi {
namespace {

/// `forward` makes the call, and its result is returned.
template <Language kLanguage>
LAGLINE_INLINE auto record_local(Call<kLanguage>& call, uint32_t group, auto forward) {
  const bool may_wait = call.name().role != format::Role::local;
  if (const auto counted = may_wait
                               ? recorder::CountedCall{}
                               : recorder::try_counted_call(call.name(), call.caller(), group)) {
    const auto result = forward();
    recorder::end_counted_call(counted);
    return result;
  }
  if (!call.begin(kNoPeer, group)) return forward();
  const auto result = forward();
  call.end(0, {.object = group});
  if (call.thread() != nullptr && !may_wait) recorder::charge_budget(call.thread());
  return result;
}

template <Language kLanguage>
Word plain(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  return record_local(call, 0, [&] { return call.forward_blindly(); });
}

double read_mpi_clock(const EntryPoint& entry, Frame& frame) {
  Call<Language::c> call(entry, frame);
  return record_local(call, 0,
                      reinterpret_cast<double (*)()>(entry.next.load(std::memory_order_relaxed)));
}

template <Language kLanguage, Object kObject>
Word on_object(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  return record_local(call, call.communicator(entry.at, kObject).group,
                      [&] { return call.forward_blindly(); });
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

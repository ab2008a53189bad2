// Calls that make and free communicators and windows.

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

template <Language kLanguage>
Word object_in(const Call<kLanguage>& call, Object object, size_t position) {
  const Pmpi& pmpi = library.pmpi;
  return call.c_handle(object == Object::window ? pmpi.win_f2c : pmpi.comm_f2c,
                       call.handle_in(position));
}

enum class Child : uint8_t { any, duplicate, pending_duplicate, window };

/// The new object comes last, or just before the request of a duplicate that does not block.
template <Language kLanguage>
[[gnu::noinline]] Word make_child(const EntryPoint& entry, Frame& frame, Child child) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(entry.at);
  if (!call.begin(kNoPeer, found.group)) return call.pass();
  const int error = call.forward(entry.arity);
  Work work;
  if (error == kSuccess) {
    Communicator& parent = call.confirmed(found, entry.at);
    work.object = parent.group;
    // Ranks that a split leaves out take their turn too.
    const uint32_t context = derive_context(parent);
    const Object object = child == Child::window ? Object::window : Object::communicator;
    const bool pending = child == Child::pending_duplicate;
    const Word handle = object_in(call, object, entry.arity - (pending ? 2 : 1));
    if (child == Child::any) {
      add_communicator(handle, context);
    } else {
      add_copy(object, handle, parent, context);
    }
    if (pending) follow(call, entry.arity - 1, other_operation(kNoPeer, parent.group));
  }
  return call.end(error, work);
}

template <Language kLanguage, Child kChild>
Word new_child(const EntryPoint& entry, Frame& frame) {
  return make_child<kLanguage>(entry, frame, kChild);
}

template <Language kLanguage>
Word new_communicator_of_group(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const int error = call.forward(entry.arity, 1);
  Work work;
  if (error == kSuccess) {
    const Word handle = object_in(call, Object::communicator, entry.arity - 1);
    add_communicator_of_group(handle);
    work.object = find_communicator<Language::c>(Object::communicator, handle).group;
  }
  return call.end(error, work);
}

template <Language kLanguage, Object kObject>
Word free_object(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  const Word handle = frame[0] != 0 ? object_in(call, kObject, 0) : 0;
  const uint32_t group = find_communicator<Language::c>(kObject, handle).group;
  if (!call.begin(kNoPeer, group)) return call.pass();
  remove_communicator(kObject, handle);
  return call.end(call.forward_blindly(), {.object = group});
}

}  // namespace

constinit const Shape kNewComm{LAGLINE_HANDLERS(new_child, Child::any)};
constinit const Shape kCommDup{LAGLINE_HANDLERS(new_child, Child::duplicate)};
constinit const Shape kCommIdup{LAGLINE_HANDLERS(new_child, Child::pending_duplicate)};
constinit const Shape kNewWindow{LAGLINE_HANDLERS(new_child, Child::window)};
constinit const Shape kNewCommOfGroup{LAGLINE_HANDLERS(new_communicator_of_group)};
constinit const Shape kFreeComm{LAGLINE_HANDLERS(free_object, Object::communicator)};
constinit const Shape kFreeWindow{LAGLINE_HANDLERS(free_object, Object::window)};

}  // namespace lagline::mpi

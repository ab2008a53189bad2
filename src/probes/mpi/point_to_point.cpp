// Sends and receives.

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

enum class Form : uint8_t { blocking, nonblocking, persistent };

/// The message of a successful send, whose count is at 1 and whose tag follows its destination.
/// `peer` is the destination's world rank, if that is known already.
template <Language kLanguage>
LAGLINE_INLINE Envelope outgoing(const Call<kLanguage>& call, const Communicator& communicator,
                                 int32_t peer = kNoPeer) {
  if (peer == kNoPeer) peer = communicator.peers->world_rank(call.integer(3));
  Envelope message =
      address_message(TransferKind::send, communicator, peer, call.integer(4), call.began());
  if (peer != kNoPeer || communicator.may_reach(call.integer(3))) message.bytes = call.bytes(1);
  return message;
}

LAGLINE_INLINE Work sending(const Envelope& message) {
  return {message.bytes, message.peer, message.group, message.peer != kNoPeer};
}

/// (buffer, count, datatype, destination, tag, communicator[, request])
template <Language kLanguage, Form kForm>
Word send(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(5);
  const int32_t peer = found.peers->world_rank(call.integer(3));
  if (!call.begin(peer, found.group)) return call.pass();
  if (kForm == Form::blocking) announce(call, TransferKind::send, found, peer, call.integer(4));
  const int error = call.forward(kForm == Form::blocking ? 6 : 7);
  Work work;
  if (error == kSuccess) [[likely]] {
    Envelope message = outgoing(call, call.confirmed(found, 5), peer);
    if constexpr (kForm == Form::persistent) {
      follow_persistent(call, 6, {message});
      work = {.peer = message.peer, .object = message.group};
    } else {
      give_number(message);
      if constexpr (kForm == Form::blocking) complete_transfer(call.thread(), message);
      if constexpr (kForm == Form::nonblocking) follow(call, 6, {message});
      work = sending(message);
    }
  }
  return call.end(error, work);
}

/// A message that was too long for its buffer is gone all the same, and must use up its number.
[[gnu::cold]] void number_if_truncated(int error, const Communicator& communicator,
                                       const int32_t* status) {
  int error_class = kSuccess;
  library.pmpi.error_class(error, &error_class);
  if (error_class != library.abi.err_truncate) return;
  Envelope message = found_message(communicator, status, 0);
  give_number(message);
}

template <Language kLanguage>
LAGLINE_INLINE Envelope finish_receive(const Call<kLanguage>& call,
                                       const Communicator& communicator, const int32_t* status) {
  Envelope message = found_message(communicator, status, call.began());
  give_number(message);
  complete_transfer(call.thread(), message);
  return message;
}

/// (buffer, count, datatype, source, tag, communicator, status)
template <Language kLanguage>
Word receive(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(5);
  const int32_t peer = awaited_peer(found, call.integer(3));
  if (!call.begin(peer, found.group)) return call.pass();
  announce(call, TransferKind::receive, found, peer, call.integer(4));
  Status spare;
  const int32_t* status = call.keep_status(6, &spare);
  const int error = call.forward(7);
  Work work;
  if (error == kSuccess) [[likely]] {
    const Envelope message = finish_receive(call, call.confirmed(found, 5), status);
    work = {message.bytes, message.peer, message.group};
  } else {
    number_if_truncated(error, found, status);
  }
  return call.end(error, work);
}

/// (buffer, count, datatype, source, tag, communicator, request)
template <Language kLanguage, Form kForm>
Word post_receive(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(5);
  if (!call.begin(kNoPeer, found.group)) return call.pass();
  const int error = call.forward(7);
  Work work;
  if (error == kSuccess) [[likely]] {
    const Communicator& communicator = call.confirmed(found, 5);
    const int source = call.integer(3);
    Operation operation{address_message(TransferKind::receive, communicator,
                                        awaited_peer(communicator, source), call.integer(4),
                                        call.began())};
    Envelope& message = operation.envelope;
    if (source != library.abi.proc_null) operation.sources = communicator.peers;
    const bool numbered = message.peer != kSeveralPeers && message.tag != library.abi.any_tag;
    if constexpr (kForm == Form::persistent) {
      follow_persistent(call, 6, operation, numbered);
    } else {
      if (numbered) give_number(message);
      if (Request* request = follow(call, 6, operation)) request->numbered = numbered;
    }
    work = {.peer = message.peer >= 0 ? message.peer : kNoPeer, .object = message.group};
  }
  return call.end(error, work);
}

/// (buffer, partitions, count, datatype, peer, tag, communicator, info, request). Partitioned
/// operations match only each other, so they stay out of the numbering.
template <Language kLanguage, TransferKind kKind>
Word partitioned_init(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(6);
  if (!call.begin(kNoPeer, found.group)) return call.pass();
  const int error = call.forward(9);
  if (error != kSuccess) return call.end(error);
  const Communicator& communicator = call.confirmed(found, 6);
  Envelope message{.kind = kKind,
                   .peer = communicator.peers->world_rank(call.integer(4)),
                   .group = communicator.group};
  // An MPI_Count even where there is no large-count variant, except in some Fortran bindings.
  const auto count = call.kFortran ? call.integer(2) : static_cast<int64_t>(frame[2]);
  if (call.integer(4) >= 0) message.bytes = call.bytes_of(call.integer(1) * count, 3);
  follow_persistent(call, 8, {message});
  return call.end(error, {.peer = message.peer, .object = message.group});
}

/// (buffer, count, datatype, destination, tag, [buffer, count, datatype,] source, tag,
/// communicator, status or request)
template <Language kLanguage, Form kForm, size_t kSourceAt>
Word send_receive(const EntryPoint& entry, Frame& frame) {
  constexpr size_t kCommunicatorAt = kSourceAt + 2;
  constexpr size_t kLast = kSourceAt + 3;
  Call<kLanguage> call(entry, frame);
  Communicator& found = call.communicator(kCommunicatorAt);
  const int source = call.integer(kSourceAt);
  const int32_t awaited = source == library.abi.proc_null ? found.peers->world_rank(call.integer(3))
                                                          : awaited_peer(found, source);
  if (!call.begin(awaited, found.group)) return call.pass();
  if constexpr (kForm == Form::blocking) {
    announce(call, TransferKind::send, found, found.peers->world_rank(call.integer(3)),
             call.integer(4));
    announce(call, TransferKind::receive, found, awaited_peer(found, source),
             call.integer(kSourceAt + 1));
  }
  Status spare;
  const int32_t* status = kForm == Form::blocking ? call.keep_status(kLast, &spare) : nullptr;
  const int error = call.forward(kLast + 1);
  if (error != kSuccess) [[unlikely]] {
    return call.end(error);
  }

  const Communicator& communicator = call.confirmed(found, kCommunicatorAt);
  Envelope sent = outgoing(call, communicator);
  give_number(sent);
  int32_t from = kNoPeer;
  if constexpr (kForm == Form::blocking) {
    complete_transfer(call.thread(), sent);
    from = finish_receive(call, communicator, status).peer;
  } else {
    // MPICH leaves this request's status empty, so only what the arguments say is known.
    from = communicator.peers->world_rank(source);
    Envelope received =
        address_message(TransferKind::receive, communicator, from, call.integer(kSourceAt + 1), 0);
    if (received.tag != library.abi.any_tag) give_number(received);
    follow(call, kLast, other_operation(from, communicator.group));
  }

  Work work = sending(sent);
  if (from != kNoPeer && from != sent.peer) {
    if (work.sent) count_message(call.thread(), sent.peer, sent.bytes);
    work.peer = from;
    work.sent = false;
  }
  return call.end(error, work);
}

}  // namespace

constinit const Shape kSend{LAGLINE_HANDLERS(send, Form::blocking)};
constinit const Shape kIsend{LAGLINE_HANDLERS(send, Form::nonblocking)};
constinit const Shape kSendInit{LAGLINE_HANDLERS(send, Form::persistent)};
constinit const Shape kPsendInit{LAGLINE_HANDLERS(partitioned_init, TransferKind::send)};
constinit const Shape kRecv{LAGLINE_HANDLERS(receive)};
constinit const Shape kIrecv{LAGLINE_HANDLERS(post_receive, Form::nonblocking)};
constinit const Shape kRecvInit{LAGLINE_HANDLERS(post_receive, Form::persistent)};
constinit const Shape kPrecvInit{LAGLINE_HANDLERS(partitioned_init, TransferKind::receive)};
constinit const Shape kSendrecv{LAGLINE_HANDLERS(send_receive, Form::blocking, 8)};
constinit const Shape kSendrecvReplace{LAGLINE_HANDLERS(send_receive, Form::blocking, 5)};
constinit const Shape kIsendrecv{LAGLINE_HANDLERS(send_receive, Form::nonblocking, 8)};
constinit const Shape kIsendrecvReplace{LAGLINE_HANDLERS(send_receive, Form::nonblocking, 5)};

}  // namespace lagline::mpi

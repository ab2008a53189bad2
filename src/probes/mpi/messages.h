// What the wrappers of sends, receives and probes share.
#pragma once

#include "probes/mpi/call.h"
#include "probes/mpi/channels.h"
#include "probes/mpi/requests.h"

namespace lagline::mpi {

StatusCount ask_status_count(const int32_t* status);

LAGLINE_INLINE StatusCount status_count(const int32_t* status) {
  if (library.abi.family == Family::open_mpi) return open_mpi_count(status);
  if (library.abi.family == Family::mpich) return mpich_count(status);
  return ask_status_count(status);
}

LAGLINE_INLINE int status_source(const int32_t* status) {
  return status[library.abi.status_source_at];
}
LAGLINE_INLINE int status_tag(const int32_t* status) {
  return status[library.abi.status_source_at + 1];
}

/// Whom a receive from `source` waits for.
LAGLINE_INLINE int32_t awaited_peer(const Communicator& communicator, int source) {
  return source == library.abi.any_source ? kSeveralPeers : communicator.peers->world_rank(source);
}

/// A blocking call's message gets its number only once the call has ended.
template <Language kLanguage>
LAGLINE_INLINE void announce(const Call<kLanguage>& call, TransferKind kind,
                             const Communicator& communicator, int32_t peer, int tag) {
  if (call.thread() == nullptr) return;
  const bool is_definite = peer >= 0 && tag != library.abi.any_tag;
  recorder::address_call(call.thread(), kind, {peer, is_definite ? communicator.context : 0, tag});
}

/// A message that has no number and no size yet.
LAGLINE_INLINE Envelope address_message(TransferKind kind, const Communicator& communicator,
                                        int32_t peer, int tag, format::Time posted) {
  return {.kind = kind,
          .peer = peer,
          .group = communicator.group,
          .context = peer != kNoPeer ? communicator.context : 0,
          .tag = tag,
          .posted = posted};
}

LAGLINE_INLINE void give_number(Envelope& message) {
  if (message.context != 0) [[likely]] {
    message.sequence = number_message(message);
  }
}

/// The message that a status describes, with no number yet.
LAGLINE_INLINE Envelope found_message(const Communicator& communicator, const int32_t* status,
                                      format::Time posted) {
  const int source = status_source(status);
  Envelope message =
      address_message(TransferKind::receive, communicator, communicator.peers->world_rank(source),
                      status_tag(status), posted);
  if (source >= 0) message.bytes = status_count(status).bytes;
  return message;
}

/// Follows an operation until the request at `position` completes. Returns null if there is nothing
/// to follow: an operation that is complete already is then offered to the sample at once.
template <Language kLanguage>
LAGLINE_INLINE Request* follow(const Call<kLanguage>& call, size_t position,
                               const Operation& operation) {
  const Word key = call.key_in(position);
  if (!is_shared_request<kLanguage>(key)) return add_request(key, operation);
  if (operation.sources == nullptr) complete_transfer(call.thread(), operation.envelope);
  return nullptr;
}

/// The same for an operation that each MPI_Start begins anew.
template <Language kLanguage>
void follow_persistent(const Call<kLanguage>& call, size_t position, const Operation& operation,
                       bool numbered = true) {
  if (Request* request = add_request(call.key_in(position), operation)) {
    request->numbered = numbered;
    request->persistent = true;
    request->active = false;
  }
}

/// For a request that is no message: its completion may wait for `peer`, and that is all.
inline Operation other_operation(int32_t peer = kNoPeer, uint32_t group = 0) {
  return {{.kind = TransferKind::receive, .peer = peer, .group = group}};
}

}  // namespace lagline::mpi

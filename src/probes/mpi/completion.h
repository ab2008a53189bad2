// What it means for a request to complete.
#pragma once

#include "probes/mpi/messages.h"

namespace lagline::mpi {

/// Whom a call that waits for this request waits for. The request may be null.
LAGLINE_INLINE Work awaiting(const Request* request) {
  if (request == nullptr || !request->active) return {};
  const Envelope& envelope = request->operation.envelope;
  return {.peer = envelope.kind == TransferKind::collective ? kNoPeer : envelope.peer,
          .object = envelope.group};
}

LAGLINE_INLINE void retire(Request& request) {
  if (request.persistent) {
    request.active = false;
  } else {
    remove_request(request);
  }
}

/// Retires a request that has completed. The Work has the bytes that it received, if any.
LAGLINE_INLINE Work complete(recorder::Thread* thread, Request& request, const int32_t* status) {
  if (!request.active) return {};
  Work work = awaiting(&request);
  Envelope envelope = request.operation.envelope;
  if (const Group* sources = request.operation.sources) {
    const StatusCount count = status_count(status);
    if (count.cancelled) [[unlikely]] {
      if (request.numbered && envelope.context != 0) number_message(envelope, -1);
      envelope.peer = kNoPeer;
    } else if (!request.numbered) {
      envelope.peer = sources->world_rank(status_source(status));
      envelope.tag = status_tag(status);
    }
    if (envelope.peer == kNoPeer) envelope.context = 0;
    if (!request.numbered) give_number(envelope);
    envelope.bytes = count.cancelled ? 0 : count.bytes;
    work.peer = envelope.peer;
  }
  if (envelope.kind == TransferKind::receive) work.bytes = envelope.bytes;
  complete_transfer(thread, envelope);
  retire(request);
  return work;
}

/// Sums up a call that completes several requests.
class Completions {
 public:
  explicit Completions(recorder::Thread* thread) : thread_(thread) {}

  /// The request may be null.
  void add(Request* request, const int32_t* status);
  /// Shares out the call's time if it had several peers.
  Work finish() const;

 private:
  struct Share {
    int32_t peer;
    uint32_t requests;
  };
  static constexpr size_t kMaxShares = 32;

  void add_peer(int32_t peer, bool receives);

  recorder::Thread* thread_;
  uint64_t bytes_ = 0;
  uint32_t group_ = 0;
  bool several_groups_ = false;
  /// A call with receives is taken to have waited for those, since sends mostly complete at once.
  bool has_receives_ = false;
  uint32_t requests_ = 0;
  size_t share_count_ = 0;
  Share shares_[kMaxShares];
};

/// Whom a call on these requests waits for, judged by the first few.
class Awaited {
 public:
  Awaited(std::span<const Word> keys, uint32_t serial);

  int32_t peer() const;
  uint32_t group() const { return group_; }
  /// Names the peers in the open call. `thread` may be null.
  void publish(recorder::Thread* thread) const;

 private:
  format::List<int32_t, format::kMaxAwaited> peers_;
  uint32_t group_ = 0;
};

}  // namespace lagline::mpi

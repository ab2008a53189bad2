#include "probes/mpi/completion.h"

#include <algorithm>

namespace lagline::mpi {

void Completions::add(Request* request, const int32_t* status) {
  if (request == nullptr) return;
  const bool receives = request->operation.envelope.kind == TransferKind::receive;
  const Work work = complete(thread_, *request, status);
  bytes_ += work.bytes;
  if (work.object != 0) {
    several_groups_ |= group_ != 0 && group_ != work.object;
    group_ = work.object;
  }
  if (work.peer >= 0) add_peer(work.peer, receives);
}

void Completions::add_peer(int32_t peer, bool receives) {
  if (has_receives_ && !receives) return;
  if (receives && !has_receives_) {
    has_receives_ = true;
    requests_ = share_count_ = 0;
  }
  ++requests_;
  for (Share& share : std::span(shares_, share_count_)) {
    if (share.peer == peer) {
      ++share.requests;
      return;
    }
  }
  if (share_count_ < kMaxShares) shares_[share_count_++] = {peer, 1};
}

Work Completions::finish() const {
  Work work{.bytes = bytes_, .object = several_groups_ ? 0 : group_};
  if (share_count_ == 1) work.peer = shares_[0].peer;
  if (share_count_ > 1 && thread_ != nullptr) {
    work.peer = kSeveralPeers;
    // MPI does not say which request came last, so each gets an equal part.
    const format::Time part = recorder::waited_so_far(thread_) / requests_;
    for (const Share& share : std::span(shares_, share_count_)) {
      recorder::add_waited(share.peer, part * share.requests);
    }
  }
  return work;
}

Awaited::Awaited(std::span<const Word> keys, uint32_t serial) {
  constexpr size_t kMostLookedAt = 64;
  for (const Word key : keys.first(std::min(keys.size(), kMostLookedAt))) {
    const Work work = awaiting(find_request(key, serial));
    if (group_ == 0) group_ = work.object;
    if (work.peer == kNoPeer || std::count(peers_.begin(), peers_.end(), work.peer) != 0) continue;
    peers_.push_back(work.peer);
    if (peers_.full()) break;
  }
}

int32_t Awaited::peer() const {
  if (peers_.empty()) return kNoPeer;
  return peers_.size() == 1 ? peers_[0] : kSeveralPeers;
}

void Awaited::publish(recorder::Thread* thread) const {
  if (thread == nullptr || peers_.size() < 2) return;
  for (const int32_t peer : peers_) {
    if (peer >= 0) recorder::add_awaited(thread, peer);
  }
}

}  // namespace lagline::mpi

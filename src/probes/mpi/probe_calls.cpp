// Probes, and the receives of matched probes.

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

/// (source, tag, communicator, [flag,] [message,] status)
template <Language kLanguage, bool kPolls, bool kMatches>
Word probe(const EntryPoint& entry, Frame& frame) {
  constexpr size_t kStatusAt = 3 + kPolls + kMatches;
  Call<kLanguage> call(entry, frame);
  if (!kPolls || !call.begin_quick_poll()) {
    const Communicator& found = call.communicator(2);
    if (!call.begin(awaited_peer(found, call.integer(0)), found.group)) return call.pass();
  }
  Status spare;
  const int32_t* status = call.keep_status(kStatusAt, &spare);
  const int error = call.forward(kStatusAt + 1);
  if (kPolls && error == kSuccess && *call.template pointer<int>(3) == 0) [[likely]] {
    return call.end_empty_poll();
  }
  call.poll_found();
  Work work;
  if (error == kSuccess) {
    Envelope message = found_message(call.confirmed(call.communicator(2), 2), status, call.began());
    if (kMatches && status_source(status) >= 0) {
      give_number(message);
      add_request(message_key(call.key_in(kStatusAt - 1)), {message});
    }
    work = {.peer = message.peer, .object = message.group};
  }
  return call.end(error, work);
}

/// (buffer, count, datatype, message, status or request)
template <Language kLanguage, bool kBlocks>
Word receive_matched(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  Request* matched =
      frame[3] != 0 ? find_request(message_key(call.key_in(3)), request_serial()) : nullptr;
  Envelope message = matched != nullptr ? matched->operation.envelope : other_operation().envelope;
  if (!call.begin(message.peer, message.group)) return call.pass();
  const int error = call.forward(5);
  if (matched != nullptr) remove_request(*matched);
  Work work;
  if (error == kSuccess) {
    work = {kBlocks ? message.bytes : 0, message.peer, message.group};
    if constexpr (kBlocks) {
      complete_transfer(call.thread(), message);
    } else {
      follow(call, 4, {message});
    }
  }
  return call.end(error, work);
}

}  // namespace

constinit const Shape kProbe{LAGLINE_HANDLERS(probe, false, false)};
constinit const Shape kIprobe{LAGLINE_HANDLERS(probe, true, false)};
constinit const Shape kMprobe{LAGLINE_HANDLERS(probe, false, true)};
constinit const Shape kImprobe{LAGLINE_HANDLERS(probe, true, true)};
constinit const Shape kMrecv{LAGLINE_HANDLERS(receive_matched, true)};
constinit const Shape kImrecv{LAGLINE_HANDLERS(receive_matched, false)};

}  // namespace lagline::mpi

// Probes, and the receives of matched probes.

#include "probes/mpi/messages.h"
#include "probes/mpi/polling.h"

namespace lagline::mpi {
namespace {

/// (source, tag, communicator, [flag,] [message,] status)
template <Language kLanguage, bool kIsPoll, bool kMatches>
class Probe {
 public:
  static constexpr bool kPolls = kIsPoll;
  static constexpr size_t kStatusAt = 3 + kPolls + kMatches;
  static constexpr size_t kArity = kStatusAt + 1;
  using Quick = Probe;

  static bool serves(const Arguments<kLanguage>& /*call*/) { return true; }

  LAGLINE_INLINE explicit Probe(const Arguments<kLanguage>& call) {
    call.keep_status(kStatusAt, &spare_);
  }

  LAGLINE_INLINE bool begin(Call<kLanguage>& call) const {
    const Communicator& found = call.communicator(2);
    return call.begin(awaited_peer(found, call.integer(0)), found.group);
  }

  LAGLINE_INLINE int forward(const Arguments<kLanguage>& call) const {
    return call.forward(kArity);
  }

  LAGLINE_INLINE bool found_nothing(const Arguments<kLanguage>& call) const {
    return call.output(3) == 0;
  }

  Work finish(const Call<kLanguage>& call, int error) const {
    if (error != kSuccess) return {};
    const int32_t* status = call.status(kStatusAt);
    Envelope message = found_message(call.confirmed(call.communicator(2), 2), status, call.began());
    if (kMatches && status_source(status) >= 0) {
      give_number(message);
      add_request(message_key(call.key_in(kStatusAt - 1)), {message});
    }
    return {.peer = message.peer, .object = message.group};
  }

 private:
  Status spare_;
};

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

constinit const Shape kProbe = LAGLINE_WAITING_SHAPE(Probe, false, false);
constinit const Shape kIprobe = LAGLINE_WAITING_SHAPE(Probe, true, false);
constinit const Shape kMprobe = LAGLINE_WAITING_SHAPE(Probe, false, true);
constinit const Shape kImprobe = LAGLINE_WAITING_SHAPE(Probe, true, true);
constinit const Shape kMrecv{LAGLINE_HANDLERS(receive_matched, true)};
constinit const Shape kImrecv{LAGLINE_HANDLERS(receive_matched, false)};

}  // namespace lagline::mpi

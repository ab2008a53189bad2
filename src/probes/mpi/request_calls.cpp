// Calls that start, make, convert or free requests.

#include <algorithm>

#include "probes/mpi/completion.h"
#include "probes/mpi/scratch.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

/// Open MPI swaps a persistent request for a new one if the old one's data is still on its way.
Request* find_started(Word key_before, Word key_after) {
  Request* request = find_request(key_before, request_serial());
  if (request == nullptr || key_after == key_before) return request;
  Request* moved = copy_request(*request, key_after);
  remove_request(*request);
  return moved;
}

/// Begins a persistent operation anew. The Work has what it sends.
Work restart(Request* request, format::Time posted) {
  if (request == nullptr || !request->persistent) return {};
  Envelope& envelope = request->operation.envelope;
  request->active = true;
  envelope.posted = posted;
  if (envelope.kind == TransferKind::collective) {
    ++envelope.sequence;
    return {.bytes = envelope.bytes, .object = envelope.group};
  }
  if (request->numbered) give_number(envelope);
  const int32_t peer = envelope.peer >= 0 ? envelope.peer : kNoPeer;
  if (envelope.kind == TransferKind::receive) return {.peer = peer, .object = envelope.group};
  return {envelope.bytes, peer, envelope.group, peer != kNoPeer};
}

template <Language kLanguage>
Word start_one(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const Word key = frame[0] != 0 ? call.key_in(0) : ~Word{0};
  const int error = call.forward(1);
  Work work;
  if (error == kSuccess) work = restart(find_started(key, call.key_in(0)), call.began());
  return call.end(error, work);
}

template <Language kLanguage>
Word start_all(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const size_t count = frame[1] != 0 ? std::max(call.integer(0), 0) : 0;
  Scratch scratch(count * sizeof(Word));
  Word* keys = scratch.as<Word>();
  if (keys != nullptr) call.copy_keys(1, count, keys);
  const int error = call.forward(2);
  Work total;
  for (size_t index = 0; error == kSuccess && index < count; ++index) {
    const Word key = call.key_in(1, index);
    const Work work = restart(find_started(keys != nullptr ? keys[index] : key, key), call.began());
    if (work.sent) count_message(call.thread(), work.peer, work.bytes);
    total.bytes += work.bytes;
    total.object = index == 0 || total.object == work.object ? work.object : 0;
  }
  return call.end(error, total);
}

template <Language kLanguage>
Word free_request(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  Request* request = frame[0] != 0 ? find_request(call.key_in(0), request_serial()) : nullptr;
  const int error = call.forward(1);
  if (error == kSuccess && request != nullptr) remove_request(*request);
  return call.end(error);
}

/// The request comes last. It gets an entry so that it is not taken for an earlier one.
template <Language kLanguage>
Word new_request(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const int error = call.forward(entry.arity);
  if (error == kSuccess) follow(call, entry.arity - 1, other_operation());
  return call.end(error);
}

/// Lets a request be completed in the other language, where its handle is another number.
template <Language kTo>
Word convert_request(const EntryPoint& entry, Frame& frame) {
  Call<Language::c> call(entry, frame);
  if (!call.begin()) return call.pass();
  const Word result = call.forward_blindly();
  if (library.fortran_tag != 0) {
    const Word from = kTo == Language::c ? fortran_key(frame[0]) : frame[0];
    const Word to = kTo == Language::c ? result : fortran_key(result);
    if (const Request* request = find_request(from, request_serial())) copy_request(*request, to);
  }
  return call.end(result);
}

}  // namespace

constinit const Shape kStart{LAGLINE_HANDLERS(start_one)};
constinit const Shape kStartall{LAGLINE_HANDLERS(start_all)};
constinit const Shape kRequestFree{LAGLINE_HANDLERS(free_request)};
constinit const Shape kNewRequest{LAGLINE_HANDLERS(new_request)};
constinit const Shape kRequestToFortran{{{convert_request<Language::fortran>}}};
constinit const Shape kRequestToC{{{convert_request<Language::c>}}};

}  // namespace lagline::mpi

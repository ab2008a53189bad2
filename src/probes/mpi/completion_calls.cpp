// MPI_Wait, MPI_Test and their kin. MPI clears the handles that it completes, so the wrappers note
// them first.

#include <algorithm>

#include "probes/mpi/completion.h"
#include "probes/mpi/scratch.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

/// (request, [flag,] status)
template <Language kLanguage, bool kPolls>
Word complete_one(const EntryPoint& entry, Frame& frame) {
  constexpr size_t kStatusAt = 1 + kPolls;
  Call<kLanguage> call(entry, frame);
  const Word key = frame[0] != 0 ? call.key_in(0) : ~Word{0};
  const uint32_t serial = request_serial();
  Request* request = nullptr;
  if (!kPolls || !call.begin_quick_poll()) {
    request = find_request(key, serial);
    const Work awaited = awaiting(request);
    if (!call.begin(awaited.peer, awaited.object)) return call.pass();
  }
  Status spare;
  const int32_t* status = call.keep_status(kStatusAt, &spare);
  const int error = call.forward(kStatusAt + 1);
  if constexpr (kPolls) {
    if (error == kSuccess && *call.template pointer<int>(1) == 0) [[likely]] {
      return call.end_empty_poll();
    }
    call.poll_found();
    request = find_request(key, serial);
  }
  Work work;
  if (request != nullptr && error == kSuccess) {
    work = complete(call.thread(), *request, status);
  } else if (request != nullptr && call.key_in(0) != key) {
    retire(*request);
  }
  return call.end(error, work);
}

enum class Which : uint8_t { any, all, some };

/// The requests of a call that takes (count, requests, ...).
struct Batch {
  std::span<const Word> keys;
  uint32_t serial;
  const int32_t* statuses;

  Request* request(size_t index) const {
    return index < keys.size() ? find_request(keys[index], serial) : nullptr;
  }
  const int32_t* status(size_t index) const {
    return statuses + index * (library.abi.status_bytes / sizeof(int32_t));
  }
};

template <Language kLanguage, Which kWhich>
LAGLINE_INLINE bool found_nothing(const Arguments<kLanguage>& call) {
  const int result = *call.template pointer<int>(2);
  // A flag, a count or an index. The last two are MPI_UNDEFINED if no request is active.
  if constexpr (kWhich == Which::any) return result < 0 || *call.template pointer<int>(3) == 0;
  return kWhich == Which::some ? result <= 0 : result == 0;
}

/// Fortran counts from 1, but MPICH's mpi_f08 has counted from 0 in some versions. A request that
/// has completed is either cleared or persistent, which tells the two apart.
template <Language kLanguage>
size_t first_index(const Arguments<kLanguage>& call, const Batch& batch, size_t reported) {
  if (!call.kFortran || reported == 0) return 0;
  if (reported >= batch.keys.size() || call.key_in(1, reported - 1) != batch.keys[reported - 1]) {
    return 1;
  }
  return call.key_in(1, reported) != batch.keys[reported] ? 0 : 1;
}

template <Language kLanguage>
Work complete_batch(Arguments<kLanguage> call, recorder::Thread* thread, Which which,
                    const Batch& batch) {
  Completions completions(thread);
  if (which == Which::all) {
    for (size_t index = 0; index < batch.keys.size(); ++index) {
      completions.add(batch.request(index), batch.status(index));
    }
    return completions.finish();
  }
  const int* indices = call.template pointer<int>(which == Which::any ? 2 : 3);
  const int count = which == Which::any ? indices[0] >= 0 : *call.template pointer<int>(2);
  if (count <= 0) return {};
  const size_t first = first_index(call, batch, *std::min_element(indices, indices + count));
  for (int done = 0; done < count; ++done) {
    completions.add(batch.request(indices[done] - first), batch.status(done));
  }
  return completions.finish();
}

/// After an error nothing is known but which handles MPI has let go of.
template <Language kLanguage>
[[gnu::cold]] void retire_cleared(Arguments<kLanguage> call, const Batch& batch) {
  for (size_t index = 0; index < batch.keys.size(); ++index) {
    Request* request = batch.request(index);
    if (request != nullptr && call.key_in(1, index) != batch.keys[index]) retire(*request);
  }
}

/// (count, requests, then: index [flag] status | [flag] statuses | count indices statuses)
template <Language kLanguage, Which kWhich, bool kPolls>
Word complete_several(const EntryPoint& entry, Frame& frame) {
  constexpr size_t kStatusAt = kWhich == Which::some ? 4 : (kWhich == Which::any ? 3 : 2) + kPolls;
  Call<kLanguage> call(entry, frame);
  const size_t count = frame[1] != 0 ? std::max(call.integer(0), 0) : 0;
  Scratch scratch(count * sizeof(Word) + (kWhich == Which::any ? 1 : count) * sizeof(Status));
  Word* keys = scratch.as<Word>();
  if (keys == nullptr) [[unlikely]] {
    return kPlain.wrappers[static_cast<int>(kLanguage)].handler(entry, frame);
  }
  for (size_t index = 0; index < count; ++index) keys[index] = call.key_in(1, index);
  const uint32_t serial = request_serial();

  if (!kPolls || !call.begin_quick_poll()) {
    const Awaited awaited({keys, count}, serial);
    if (!call.begin(awaited.peer(), awaited.group())) return call.pass();
    awaited.publish(call.thread());
  }
  const int32_t* statuses = call.keep_status(kStatusAt, keys + count);
  const int error = call.forward(kStatusAt + 1);
  if (kPolls && error == kSuccess && found_nothing<kLanguage, kWhich>(call)) [[likely]] {
    return call.end_empty_poll();
  }
  call.poll_found();
  const Batch batch{{keys, count}, serial, statuses};
  Work work;
  if (error == kSuccess) [[likely]] {
    work = complete_batch<kLanguage>(call, call.thread(), kWhich, batch);
  } else {
    retire_cleared<kLanguage>(call, batch);
  }
  return call.end(error, work);
}

/// A poll that completes no request.
template <Language kLanguage>
Word flag_poll(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin_quick_poll() && !call.begin()) return call.pass();
  const int error = call.forward(entry.arity);
  if (error == kSuccess && *call.template pointer<int>(entry.at) == 0) return call.end_empty_poll();
  call.poll_found();
  return call.end(error);
}

}  // namespace

constinit const Shape kWait{LAGLINE_HANDLERS(complete_one, false)};
constinit const Shape kTest{LAGLINE_HANDLERS(complete_one, true)};
constinit const Shape kWaitany{LAGLINE_HANDLERS(complete_several, Which::any, false)};
constinit const Shape kTestany{LAGLINE_HANDLERS(complete_several, Which::any, true)};
constinit const Shape kWaitall{LAGLINE_HANDLERS(complete_several, Which::all, false)};
constinit const Shape kTestall{LAGLINE_HANDLERS(complete_several, Which::all, true)};
constinit const Shape kWaitsome{LAGLINE_HANDLERS(complete_several, Which::some, false)};
constinit const Shape kTestsome{LAGLINE_HANDLERS(complete_several, Which::some, true)};
constinit const Shape kFlagPoll{LAGLINE_HANDLERS(flag_poll)};

}  // namespace lagline::mpi

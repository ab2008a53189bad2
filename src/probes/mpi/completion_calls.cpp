// MPI_Wait, MPI_Test and their kin. MPI clears the handles that it completes, so the wrappers note
// them first.

#include <algorithm>

#include "probes/mpi/completion.h"
#include "probes/mpi/polling.h"
#include "probes/mpi/scratch.h"

namespace lagline::mpi {
namespace {

/// (request, [flag,] status)
template <Language kLanguage, bool kIsPoll>
class OneRequest {
 public:
  static constexpr bool kPolls = kIsPoll;
  static constexpr size_t kStatusAt = 1 + kPolls;
  static constexpr size_t kArity = kStatusAt + 1;
  using Quick = OneRequest;

  static bool serves(const Arguments<kLanguage>& /*call*/) { return true; }

  LAGLINE_INLINE explicit OneRequest(const Arguments<kLanguage>& call)
      : key_(call.template pointer<void>(0) != nullptr ? call.key_in(0) : ~Word{0}),
        serial_(request_serial()) {
    call.keep_status(kStatusAt, &spare_);
  }

  LAGLINE_INLINE bool begin(Call<kLanguage>& call) {
    request_ = find_request(key_, serial_);
    const Work awaited = awaiting(request_);
    return call.begin(awaited.peer, awaited.object);
  }

  LAGLINE_INLINE int forward(const Arguments<kLanguage>& call) const {
    return call.forward(kArity);
  }

  LAGLINE_INLINE bool found_nothing(const Arguments<kLanguage>& call) const {
    return call.output(1) == 0;
  }

  LAGLINE_INLINE Work finish(const Call<kLanguage>& call, int error) const {
    Request* request = kPolls ? find_request(key_, serial_) : request_;
    if (request == nullptr) return {};
    if (error == kSuccess) [[likely]] {
      return complete(call.thread(), *request, call.status(kStatusAt));
    }
    if (call.key_in(0) != key_) retire(*request);
    return {};
  }

 private:
  Word key_;
  uint32_t serial_;
  /// Not set in a quick poll.
  Request* request_;
  Status spare_;
};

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
  const int count = which == Which::any ? indices[0] >= 0 : call.output(2);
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
template <Language kLanguage, Which kWhich, bool kIsPoll, bool kFew = false>
class SeveralRequests {
 public:
  static constexpr bool kPolls = kIsPoll;
  static constexpr size_t kStatusAt =
      kWhich == Which::some ? 4 : (kWhich == Which::any ? 3 : 2) + kPolls;
  static constexpr size_t kArity = kStatusAt + 1;
  using Quick = SeveralRequests<kLanguage, kWhich, kIsPoll, true>;

  LAGLINE_INLINE static bool serves(const Arguments<kLanguage>& call) {
    return __builtin_expect(call.template pointer<void>(1) != nullptr, true) &&
           __builtin_expect(static_cast<uint32_t>(call.integer(0)) - 1 < kMostOfFew, true);
  }

  LAGLINE_INLINE explicit SeveralRequests(const Arguments<kLanguage>& call)
      : count_(kFew ? call.integer(0) : count_of(call)),
        serial_(request_serial()),
        scratch_(bytes_for(count_)) {
    // Saves the loop its first test.
    if (kFew && count_ == 0) __builtin_unreachable();
    Word* keys = scratch_.template as<Word>();
    if (keys == nullptr) [[unlikely]] {
      count_ = 0;
      return;
    }
    call.copy_keys(1, count_, keys);
    call.keep_status(kStatusAt, keys + room());
  }

  LAGLINE_INLINE bool begin(Call<kLanguage>& call) {
    const Awaited awaited({scratch_.template as<Word>(), count_}, serial_);
    if (!call.begin(awaited.peer(), awaited.group())) return false;
    awaited.publish(call.thread());
    return true;
  }

  LAGLINE_INLINE int forward(const Arguments<kLanguage>& call) const {
    return call.forward(kArity);
  }

  /// An index or a count is MPI_UNDEFINED if no request is active.
  LAGLINE_INLINE bool found_nothing(const Arguments<kLanguage>& call) const {
    if constexpr (kWhich == Which::any) {
      return __builtin_expect(call.output(3) == 0, true) || call.output(2) < 0;
    }
    return kWhich == Which::some ? call.output(2) <= 0 : call.output(2) == 0;
  }

  LAGLINE_INLINE Work finish(const Call<kLanguage>& call, int error) {
    const Batch batch{{scratch_.template as<Word>(), count_}, serial_, call.status(kStatusAt)};
    if (error == kSuccess) [[likely]] {
      return complete_batch<kLanguage>(call, call.thread(), kWhich, batch);
    }
    retire_cleared<kLanguage>(call, batch);
    return {};
  }

 private:
  static constexpr size_t kMostOfFew = 16;

  static constexpr size_t bytes_for(size_t count) {
    return count * sizeof(Word) + (kWhich == Which::any ? 1 : count) * sizeof(Status);
  }

  LAGLINE_INLINE static size_t count_of(const Arguments<kLanguage>& call) {
    return call.template pointer<void>(1) != nullptr ? std::max(call.integer(0), 0) : 0;
  }

  LAGLINE_INLINE size_t room() const { return kFew ? kMostOfFew : count_; }

  size_t count_;
  uint32_t serial_;
  std::conditional_t<kFew, FixedScratch<bytes_for(kMostOfFew)>, Scratch> scratch_;
};

/// A poll that completes no request.
template <Language kLanguage>
struct FlagPoll {
  static constexpr bool kPolls = true;

  explicit FlagPoll(const Arguments<kLanguage>& /*call*/) {}
  LAGLINE_INLINE bool begin(Call<kLanguage>& call) const { return call.begin(); }
  int forward(const Arguments<kLanguage>& call) const { return call.forward(call.entry().arity); }
  bool found_nothing(const Arguments<kLanguage>& call) const {
    return call.output(call.entry().at) == 0;
  }
  Work finish(const Call<kLanguage>& /*call*/, int /*error*/) const { return {}; }
};

}  // namespace

constinit const Shape kWait = LAGLINE_WAITING_SHAPE(OneRequest, false);
constinit const Shape kTest = LAGLINE_WAITING_SHAPE(OneRequest, true);
constinit const Shape kWaitany = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::any, false);
constinit const Shape kTestany = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::any, true);
constinit const Shape kWaitall = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::all, false);
constinit const Shape kTestall = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::all, true);
constinit const Shape kWaitsome = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::some, false);
constinit const Shape kTestsome = LAGLINE_WAITING_SHAPE(SeveralRequests, Which::some, true);
constinit const Shape kFlagPoll = LAGLINE_WAITING_SHAPE(FlagPoll);

}  // namespace lagline::mpi

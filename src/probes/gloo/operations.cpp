#include "probes/gloo/operations.h"

#include <cstring>
#include <utility>

#include "format/beats.h"
#include "format/hash.h"
#include "recorder/bounded_table.h"
#include "recorder/keep_errno.h"
#include "recorder/lock.h"

namespace lagline::gloo {
namespace {

using format::Domain;
using format::Role;
using format::Time;
using format::TransferKind;
using recorder::Guard;
using recorder::KeepErrno;
using recorder::Name;

constexpr Name kSend{Domain::gloo, Role::exchange, "gloo::send"};
constexpr Name kReceive{Domain::gloo, Role::exchange, "gloo::recv"};

struct GlooThread {
  /// Of its next operation.
  const void* context;
  uint64_t bytes;
  /// The stack pointer of the collective that it is in, or 0. An exception leaves it set.
  uintptr_t collective_sp;
};

struct PostedMessage {
  const void* buffer;
  OpenOperation operation;
};

/// The thread that waits for the exchanges makes no call for one that is over by then.
struct ExchangeBeats {
  format::Recurring kinds[64];
  /// A bit for each that has occurred since `written`.
  uint64_t fresh;
  Time written;
  format::BeatChooser chooser;

  void add(uint32_t kind, Time end) {
    if (kind == 0 || kind >= std::size(kinds)) return;
    kinds[kind].id = kind;
    kinds[kind].add(end);
    fresh |= uint64_t{1} << kind;
    if (end - written < recorder::ticks_for_ns(format::kSliceNs)) return;
    written = end;
    write();
  }

  void write() {
    for (; fresh != 0; fresh &= fresh - 1) {
      format::Beats beats;
      if (!chooser.take(kinds[std::countr_zero(fresh)], beats)) continue;
      beats.of = format::Beats::Of::exchange_kind;
      recorder::emit(format::Stream::timeline, beats);
    }
  }
};

recorder::Lock gloo_lock;
/// By address: a key that is the same on all members, or 0 if the group has no name.
constinit recorder::BoundedTable<recorder::PackedKey, uint32_t, format::kMaxCommunicators>
    gloo_contexts;
std::atomic<bool> has_contexts;
/// The latest ones.
constinit PostedMessage posted_messages[256] = {};
uint32_t messages_posted;
constinit recorder::RoundLog host_rounds;
constinit ExchangeBeats exchange_beats = {};
std::atomic<const format::LiveThread*> submitter;
__thread GlooThread gloo_thread;
/// A hash of that of the process group that the thread is making, or 0.
__thread uint64_t group_name;

bool is_in_collective(Caller caller) { return caller.sp < gloo_thread.collective_sp; }

void write_host_rounds() {
  if (!gloo_lock.try_acquire()) return;
  host_rounds.write();
  exchange_beats.write();
  gloo_lock.release();
}

/// The key of the context of the thread's next operation, or 0.
uint32_t take_context() {
  const auto address = reinterpret_cast<uintptr_t>(std::exchange(gloo_thread.context, nullptr));
  const Guard guard{gloo_lock};
  const uint32_t* key = guard ? gloo_contexts.touch({address}, 0) : nullptr;
  return key != nullptr ? *key : 0;
}

OpenOperation post(const Name& name, TransferKind kind, int peer) {
  const KeepErrno kept;
  const recorder::Work work{.bytes = std::exchange(gloo_thread.bytes, 0), .object = take_context()};
  const uint32_t communicator = recorder::communicator_id(Domain::gloo, work.object);
  return {.posted = recorder::post_exchange({&name, communicator, kind, peer, work.bytes}),
          .work = work,
          .begin = recorder::ticks()};
}

void end_operation(const OpenOperation& operation, Time idle_since) {
  if (const Guard guard{gloo_lock}) {
    const KeepErrno kept;
    const Time end = recorder::ticks();
    host_rounds.add(format::kHostTrack, operation.posted, operation.begin, end, idle_since);
    exchange_beats.add(operation.posted.kind, end);
  }
  recorder::leave(operation.step, operation.work);
}

/// Gloo's threads and sockets do not outlive a fork.
void forget_gloo() {
  if (!has_contexts.exchange(false)) return;
  gloo_lock.reset();
  host_rounds = {};
  exchange_beats = {};
  submitter = nullptr;
}

}  // namespace

void note_context(const void* context, int rank, int size) {
  const KeepErrno kept;
  if (rank < 0 || rank >= size || !recorder::enabled("gloo") || !recorder::start()) return;
  const Guard guard{gloo_lock};
  if (!guard) return;
  if (!has_contexts) {
    if (!gloo_contexts.reserve()) return;
    recorder::at_start(forget_gloo);
    recorder::at_intervals(write_host_rounds);
    recorder::set_source("gloo", true);
    has_contexts = true;
  }
  uint32_t* made = gloo_contexts.touch({reinterpret_cast<uintptr_t>(context)});
  if (made == nullptr) return;
  // A group has a context for each network interface.
  if (group_name != 0) group_name = format::mix(group_name, size);
  *made = group_name != 0 ? static_cast<uint32_t>(group_name >> 32) | 1 : 0;
  if (*made != 0) recorder::join_communicator(Domain::gloo, *made, rank, size);
}

void note_store(const char* prefix) {
  // A group's name is a number or a hash. Within its store lies one for each kind of device.
  if (std::strpbrk(prefix, "0123456789") != nullptr) group_name = format::hash_text(prefix);
}

void note_buffer(const void* context, size_t bytes, Caller caller) {
  if (is_in_collective(caller)) return;
  GlooThread& thread = gloo_thread;
  // Of an input and an output, the smaller is this rank's part.
  const bool is_first = thread.context != context || thread.bytes == 0;
  thread = {.context = context,
            .bytes = is_first ? bytes : std::min<uint64_t>(thread.bytes, bytes)};
}

void note_submitter() {
  if (has_contexts) submitter = recorder::current_thread->live;
}

OpenOperation begin_collective(const Name& name, Caller caller) {
  if (!has_contexts || is_in_collective(caller)) return {};
  gloo_thread.collective_sp = caller.sp;
  recorder::Thread* step = recorder::enter(name, caller);
  OpenOperation operation =
      step != nullptr ? post(name, TransferKind::collective, format::kNoPeer) : OpenOperation{};
  operation.step = step;
  operation.is_outermost = true;
  return operation;
}

void end_collective(const OpenOperation& operation) {
  if (operation.is_outermost) gloo_thread = {};
  if (operation.step == nullptr) return;
  // A program that uses Gloo by itself waits on the very thread.
  const format::LiveThread* waiter = submitter != nullptr ? submitter.load() : operation.step->live;
  end_operation(operation, waiter->open_site.acquire() != 0 ? waiter->open_since.get() : INT64_MAX);
}

void post_message(const void* buffer, TransferKind kind, int peer, Caller caller) {
  if (!has_contexts || is_in_collective(caller) || gloo_thread.context == nullptr) return;
  const OpenOperation operation = post(kind == TransferKind::send ? kSend : kReceive, kind, peer);
  if (const Guard guard{gloo_lock}) {
    posted_messages[messages_posted++ % std::size(posted_messages)] = {buffer, operation};
  }
}

OpenOperation begin_waiting(const void* buffer, TransferKind kind, Caller caller) {
  if (!has_contexts || is_in_collective(caller)) return {};
  OpenOperation operation;
  if (const Guard guard{gloo_lock}) {
    for (uint32_t back = 1; back <= std::size(posted_messages) && operation.begin == 0; ++back) {
      PostedMessage& message =
          posted_messages[(messages_posted - back) % std::size(posted_messages)];
      if (message.buffer == buffer) operation = std::exchange(message, {}).operation;
    }
  }
  if (operation.begin == 0) return {};
  operation.step = recorder::enter(kind == TransferKind::send ? kSend : kReceive, caller,
                                   format::kNoPeer, operation.work.object);
  return operation;
}

void end_waiting(const OpenOperation& operation) {
  if (operation.step != nullptr) end_operation(operation, recorder::call_begin(operation.step));
}

}  // namespace lagline::gloo

// The functions of Gloo and PyTorch that the probe stands in for. A C++ symbol holds its function's
// parameters, so a version that has changed one is simply not seen there.
#include "probes/gloo/forwarding.h"
#include "probes/gloo/operations.h"

namespace lagline::gloo {

using format::TransferKind;

/// Returned in memory, as a std::unique_ptr is.
struct OwnedPointer {
  OwnedPointer(const OwnedPointer&);
  void* pointer;
};

#define HIDDEN(function, symbol) \
  reinterpret_cast<decltype(&(function))>(hidden_definition(symbol, LAGLINE_CALLER()))
#define STAND_IN(Result, function, symbol, ...)                                    \
  __attribute__((visibility("default"))) Result function(__VA_ARGS__) asm(symbol); \
  Result function(__VA_ARGS__)

#define COLLECTIVE(function, symbol)                                                      \
  STAND_IN(void, function, symbol, void* options) {                                       \
    static constexpr recorder::Name kName{format::Domain::gloo, format::Role::collective, \
                                          "gloo::" #function};                            \
    auto* const next = HIDDEN(function, symbol);                                          \
    const OpenOperation operation = begin_collective(kName, LAGLINE_CALLER());            \
    next(options);                                                                        \
    end_collective(operation);                                                            \
  }
COLLECTIVE(allgather, "_ZN4gloo9allgatherERNS_16AllgatherOptionsE")
COLLECTIVE(allgatherv, "_ZN4gloo10allgathervERNS_17AllgathervOptionsE")
COLLECTIVE(allreduce, "_ZN4gloo9allreduceERKNS_16AllreduceOptionsE")
COLLECTIVE(alltoall, "_ZN4gloo8alltoallERNS_15AlltoallOptionsE")
COLLECTIVE(alltoallv, "_ZN4gloo9alltoallvERNS_16AlltoallvOptionsE")
COLLECTIVE(barrier, "_ZN4gloo7barrierERNS_14BarrierOptionsE")
COLLECTIVE(broadcast, "_ZN4gloo9broadcastERNS_16BroadcastOptionsE")
COLLECTIVE(gather, "_ZN4gloo6gatherERNS_13GatherOptionsE")
COLLECTIVE(reduce, "_ZN4gloo6reduceERNS_13ReduceOptionsE")
COLLECTIVE(scatter, "_ZN4gloo7scatterERNS_14ScatterOptionsE")

#define POST_MESSAGE(function, symbol, kind)                                             \
  STAND_IN(void, function, symbol, void* buffer, int peer, uint64_t slot, size_t offset, \
           size_t bytes) {                                                               \
    post_message(buffer, kind, peer, LAGLINE_CALLER());                                  \
    HIDDEN(function, symbol)(buffer, peer, slot, offset, bytes);                         \
  }
POST_MESSAGE(send_to, "_ZN4gloo9transport3tcp13UnboundBuffer4sendEimmm", TransferKind::send)
POST_MESSAGE(receive_from, "_ZN4gloo9transport3tcp13UnboundBuffer4recvEimmm", TransferKind::receive)

#define RECEIVE_ANY "_ZN4gloo9transport3tcp13UnboundBuffer4recvESt6vectorIiSaIiEEmmm"
STAND_IN(void, receive_any, RECEIVE_ANY, void* buffer, void* peers, uint64_t slot, size_t offset,
         size_t bytes) {
  post_message(buffer, TransferKind::receive, format::kNoPeer, LAGLINE_CALLER());
  HIDDEN(receive_any, RECEIVE_ANY)(buffer, peers, slot, offset, bytes);
}

#define AWAIT_MESSAGE(function, symbol, kind)                                      \
  STAND_IN(bool, function, symbol, void* buffer, int* peer, int64_t timeout_ms) {  \
    auto* const next = HIDDEN(function, symbol);                                   \
    const OpenOperation operation = begin_waiting(buffer, kind, LAGLINE_CALLER()); \
    const bool result = next(buffer, peer, timeout_ms);                            \
    end_waiting(operation);                                                        \
    return result;                                                                 \
  }
#define MILLISECONDS "NSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
AWAIT_MESSAGE(await_send, "_ZN4gloo9transport3tcp13UnboundBuffer8waitSendEPi" MILLISECONDS,
              TransferKind::send)
AWAIT_MESSAGE(await_receive, "_ZN4gloo9transport3tcp13UnboundBuffer8waitRecvEPi" MILLISECONDS,
              TransferKind::receive)

#define MAKE_CONTEXT "_ZN4gloo7ContextC2Eiii"
STAND_IN(void, make_context, MAKE_CONTEXT, void* context, int rank, int size, int base) {
  note_context(context, rank, size);
  HIDDEN(make_context, MAKE_CONTEXT)(context, rank, size, base);
}

#define MAKE_BUFFER "_ZN4gloo7Context19createUnboundBufferEPvm"
STAND_IN(OwnedPointer, make_buffer, MAKE_BUFFER, void* context, void* memory, size_t bytes) {
  note_buffer(context, bytes, LAGLINE_CALLER());
  return HIDDEN(make_buffer, MAKE_BUFFER)(context, memory, bytes);
}

#define ENQUEUE                                                                  \
  "_ZN4c10d16ProcessGroupGloo7enqueueEN3c1013intrusive_ptrINS0_9AsyncWorkENS1_6" \
  "detail34intrusive_target_default_null_typeIS3_EEEE"
STAND_IN(void, enqueue, ENQUEUE, void* group, void* work) {
  note_submitter();
  HIDDEN(enqueue, ENQUEUE)(group, work);
}

// Both of libstdc++'s kinds of string begin with a pointer to their text, and are passed by
// address.
#define MAKE_STORE(function, symbol)                                                \
  STAND_IN(void, function, symbol, void* store, const char** prefix, void* outer) { \
    note_store(*prefix);                                                            \
    HIDDEN(function, symbol)(store, prefix, outer);                                 \
  }
MAKE_STORE(
    make_store,
    "_ZN4c10d11PrefixStoreC1ENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEN3c1013intrusive_"
    "ptrINS_5StoreENS7_6detail34intrusive_target_default_null_typeIS9_EEEE")
MAKE_STORE(make_store_by_reference,
           "_ZN4c10d11PrefixStoreC1ERKNSt7__cxx1112basic_stringIcSt11char_"
           "traitsIcESaIcEEEN3c1013intrusive_ptrINS_5StoreENS9_6detail34intrusive_target_default_"
           "null_typeISB_EEEE")
MAKE_STORE(make_old_store,
           "_ZN4c10d11PrefixStoreC1ERKSsN3c1013intrusive_ptrINS_5StoreENS3_6detail34intrusive_"
           "target_default_null_typeIS5_EEEE")
MAKE_STORE(make_old_store_by_reference,
           "_ZN4c10d11PrefixStoreC1ESsN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_"
           "default_null_typeIS3_EEEE")

}  // namespace lagline::gloo

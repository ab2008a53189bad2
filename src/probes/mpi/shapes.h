// The wrappers. A shape serves all functions whose arguments mean the same, in C and in Fortran.
// Where a comment names `at`, the shape takes that position from functions.def.
#pragma once

#include "probes/mpi/entry.h"

namespace lagline::mpi {

/// The trampoline leaves the registers of a result alone, so it can call either kind.
union Wrapper {
  Handler handler;
  double (*clock)(const EntryPoint&, Frame&);
};

struct Shape {
  /// By Language.
  Wrapper wrappers[2];
  /// If so, the function is only timed for as long as the ABI is unknown or MPI has not started.
  bool needs_abi = true;
  /// By Language, for some polls: gives an entry point its shortcut.
  void (*add_shortcut[2])(EntryPoint&) = {};
};

/// For a wrapper whose first template argument is the language.
#define LAGLINE_HANDLERS(wrapper, ...)                      \
  {                                                         \
    {wrapper<Language::c __VA_OPT__(, ) __VA_ARGS__>}, {    \
      wrapper<Language::fortran __VA_OPT__(, ) __VA_ARGS__> \
    }                                                       \
  }

// local_calls.cpp. `at`: the communicator or window, and for kOnTarget the target rank.
extern const Shape kPlain, kClock, kOnComm, kOnWindow, kOnTarget;

// lifetime_calls.cpp
extern const Shape kInit, kSessionInit, kSessionFinalize, kAbort, kPcontrol;

// point_to_point.cpp
extern const Shape kSend, kIsend, kSendInit, kPsendInit, kRecv, kIrecv, kRecvInit, kPrecvInit,
    kSendrecv, kSendrecvReplace, kIsendrecv, kIsendrecvReplace;

// probe_calls.cpp
extern const Shape kProbe, kIprobe, kMprobe, kImprobe, kMrecv, kImrecv;

// completion_calls.cpp. `at`: what is zero if a kFlagPoll found nothing.
extern const Shape kWait, kTest, kWaitany, kTestany, kWaitall, kTestall, kWaitsome, kTestsome,
    kFlagPoll;

// request_calls.cpp
extern const Shape kStart, kStartall, kRequestFree, kNewRequest, kRequestToFortran, kRequestToC;

// collectives.cpp. `at`: the communicator. What follows it tells whether the function blocks.
extern const Shape kBarrier, kBcast, kReduce, kAllreduce, kGather, kGatherv, kScatter, kScatterv,
    kAllgather, kAllgatherv, kAlltoall, kAlltoallv, kAlltoallw, kReduceScatter, kReduceScatterBlock,
    kNeighborAllgather, kNeighborAlltoall, kNeighborAlltoallv, kNeighborAlltoallw;

// object_calls.cpp. `at`: a new window's communicator.
extern const Shape kNewComm, kCommDup, kCommIdup, kNewCommOfGroup, kFreeComm, kNewWindow,
    kFreeWindow;

// one_sided.cpp. `at`: the window.
extern const Shape kPut, kGetAccumulate, kFetchAndOp, kCompareAndSwap;

// file_calls.cpp. `at`: the count.
extern const Shape kFileTransfer, kFileStart;

}  // namespace lagline::mpi

// Holds abi.h against the mpi.h that this file is compiled with. ABI names one of its constants.

#include <mpi.h>

#include <cstddef>
#include <cstdio>
#include <initializer_list>

#include "probes/mpi/abi.h"

#ifndef ABI
#define ABI kMpichAbi
#endif
#define HOLDS(fact) holds(fact, #fact)

namespace {

using namespace lagline::mpi;

int failures = 0;

void holds(bool fact, const char* text) {
  if (!fact) failures += std::printf("wrong: %s\n", text) != 0;
}

template <class Handle>
Word word(Handle handle) {
  return (Word)handle;
}

void check_constants(const Abi& abi) {
  HOLDS(kSuccess == MPI_SUCCESS);
  HOLDS(kUndefined == MPI_UNDEFINED);
  HOLDS(abi.handle_bytes == sizeof(MPI_Comm));
  HOLDS(abi.handle_bytes == sizeof(MPI_Request));
  HOLDS(abi.handle_bytes == sizeof(MPI_Datatype));
  HOLDS(abi.handle_bytes == sizeof(MPI_Win));
  HOLDS(abi.handle_bytes == sizeof(MPI_Message));
  HOLDS(abi.handle_bytes == sizeof(MPI_Group));
  HOLDS(abi.status_bytes == sizeof(MPI_Status) && sizeof(MPI_Status) <= sizeof(Status));
  HOLDS(abi.status_source_at * sizeof(int) == offsetof(MPI_Status, MPI_SOURCE));
  HOLDS((abi.status_source_at + 1) * sizeof(int) == offsetof(MPI_Status, MPI_TAG));
  HOLDS(abi.any_source == MPI_ANY_SOURCE && abi.any_tag == MPI_ANY_TAG);
  HOLDS(abi.proc_null == MPI_PROC_NULL && abi.root == MPI_ROOT);
  HOLDS(abi.thread_multiple == MPI_THREAD_MULTIPLE && abi.err_truncate == MPI_ERR_TRUNCATE);
  HOLDS(abi.cartesian == MPI_CART && abi.graph == MPI_GRAPH);
  HOLDS(abi.in_place == word(MPI_IN_PLACE));
  HOLDS(abi.status_ignore == word(MPI_STATUS_IGNORE));
  HOLDS(abi.status_ignore == word(MPI_STATUSES_IGNORE));
  if (abi.family == Family::open_mpi) return;
  HOLDS(abi.comm_world == word(MPI_COMM_WORLD) && abi.comm_self == word(MPI_COMM_SELF));
  HOLDS(abi.comm_null == word(MPI_COMM_NULL));
  HOLDS(abi.byte == word(MPI_BYTE) && abi.integer == word(MPI_INTEGER));
  HOLDS(word(MPI_DOUBLE) - abi.first_predefined_type < abi.predefined_types);
}

void check_status(const Abi& abi) {
  if (abi.family == Family::standard) return;
  constexpr uint64_t kBytes = 0x512345678;
  for (const int cancelled : {0, 1}) {
    MPI_Status status{};
    MPI_Status_set_elements_x(&status, MPI_BYTE, kBytes);
    MPI_Status_set_cancelled(&status, cancelled);
    Status copy{};
    __builtin_memcpy(&copy, &status, sizeof status);
    const StatusCount count =
        abi.family == Family::mpich ? mpich_count(copy.words) : open_mpi_count(copy.words);
    HOLDS(count.bytes == kBytes && count.cancelled == (cancelled != 0));
  }
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  check_constants(ABI);
  check_status(ABI);
  MPI_Finalize();
  return failures;
}

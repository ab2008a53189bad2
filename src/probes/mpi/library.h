// The MPI that the program really uses: which ABI it has, and the functions that we ask it.
#pragma once

#include "probes/mpi/entry.h"
#include "probes/mpi/modules.h"

namespace lagline::mpi {

/// The PMPI functions that the probe calls. All are local: none sends a message. A handle that one
/// returns goes into a zeroed Word, of which MPICH fills the low half.
struct Pmpi {
  int (*initialized)(int* flag);
  int (*finalized)(int* flag);
  int (*query_thread)(int* level);
  int (*get_library_version)(char* text, int* length);
  int (*error_class)(int code, int* error_class);
  int (*type_size_x)(Word type, int64_t* bytes);
  int (*get_elements_x)(const void* status, Word type, int64_t* count);
  int (*test_cancelled)(const void* status, int* flag);
  int (*comm_test_inter)(Word comm, int* flag);
  int (*comm_group)(Word comm, Word* group);
  int (*comm_remote_group)(Word comm, Word* group);
  int (*group_size)(Word group, int* size);
  int (*group_rank)(Word group, int* rank);
  int (*group_translate_ranks)(Word from, int count, const int* ranks, Word to, int* translated);
  int (*group_free)(Word* group);
  int (*topo_test)(Word comm, int* topology);
  int (*cartdim_get)(Word comm, int* dimensions);
  int (*graph_neighbors_count)(Word comm, int rank, int* count);
  int (*dist_graph_neighbors_count)(Word comm, int* in, int* out, int* weighted);
  // These may be missing.
  int (*group_from_session_pset)(Word session, const char* name, Word* group);
  Word (*comm_f2c)(int handle);
  Word (*type_f2c)(int handle);
  Word (*win_f2c)(int handle);
  Word (*session_f2c)(int handle);
};

enum class LibraryKind : uint8_t {
  none,     ///< No call has come yet.
  known,    ///< One of the ABIs in abi.h.
  serial,   ///< A stub library with no PMPI_*: its calls are timed, and no argument is read.
  unknown,  ///< Left alone.
};

struct Library {
  Abi abi;
  /// Clears the part of a register that a handle does not fill.
  Word handle_mask;
  /// Keeps Fortran's handles apart from C's in our tables, where they are not the same numbers.
  Word fortran_tag;
  /// Where the handles of predefined datatypes lie: they are never freed and used again.
  AddressRange predefined_types[2];
  /// Open MPI's one request for all that is complete at once, in each Language.
  Word shared_request[2];
  /// Several threads may be in MPI at once.
  bool threaded;
  Pmpi pmpi;
  /// Identifies the library: its PMPI_Init.
  const void* identity;
};

[[gnu::visibility("hidden")]] extern Library library;

LibraryKind library_kind();

/// Fills `library` at the first call, from the module that the call goes on to.
LibraryKind identify_library(const Module& provider);

/// Whether a module that was opened privately uses the MPI in `library`.
bool uses_library(const Module& module);

/// Finds a binding's special values. Returns false if its arguments cannot be read safely.
bool find_binding(Spelling spelling, const Module& provider, Binding& binding);

/// The key of a Fortran handle in our tables.
inline Word fortran_key(int32_t handle) {
  return static_cast<uint32_t>(handle) | library.fortran_tag;
}

/// Converts a Fortran handle with one of Pmpi's f2c functions.
inline Word to_c(Word (*convert)(int), int32_t handle) {
  return library.fortran_tag != 0 ? convert(handle) : static_cast<uint32_t>(handle);
}

/// Spreads handles, which are addresses or small numbers, over a table.
template <int kBits>
constexpr size_t slot_of(Word key) {
  return (key * 0x9E3779B97F4A7C15) >> (64 - kBits);
}

}  // namespace lagline::mpi

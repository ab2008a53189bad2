// The few facts that the probe needs of each MPI ABI. They are data rather than types, so that one
// set of wrappers serves them all. A test holds them against each real mpi.h.
#pragma once

#include <cstdint>

namespace lagline::mpi {

/// Any argument of an MPI function: all are integers or pointers, and each takes one register or
/// stack slot.
using Word = uintptr_t;

enum class Family : uint8_t { open_mpi, mpich, standard };

struct Abi {
  Family family;
  uint8_t handle_bytes;
  uint8_t status_bytes;
  /// Where MPI_SOURCE lies in a status, counted in ints. MPI_TAG follows it.
  uint8_t status_source_at;
  int any_source;
  int any_tag;
  int proc_null;
  int root;
  int thread_multiple;
  int err_truncate;
  int cartesian;
  int graph;
  Word in_place;
  /// MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE.
  Word status_ignore;
  /// Open MPI's predefined handles are addresses, found by name at run time.
  Word comm_world;
  Word comm_self;
  Word comm_null;
  Word byte;
  Word integer;
  /// Predefined datatypes lie from here, for so many values.
  Word first_predefined_type;
  Word predefined_types;
};

inline constexpr int kSuccess = 0;
inline constexpr int kUndefined = -32766;

inline constexpr Abi kOpenMpiAbi{.family = Family::open_mpi,
                                 .handle_bytes = 8,
                                 .status_bytes = 24,
                                 .status_source_at = 0,
                                 .any_source = -1,
                                 .any_tag = -1,
                                 .proc_null = -2,
                                 .root = -4,
                                 .thread_multiple = 3,
                                 .err_truncate = 15,
                                 .cartesian = 1,
                                 .graph = 2,
                                 .in_place = 1,
                                 .status_ignore = 0};

inline constexpr Abi kMpichAbi{.family = Family::mpich,
                               .handle_bytes = 4,
                               .status_bytes = 20,
                               .status_source_at = 2,
                               .any_source = -2,
                               .any_tag = -1,
                               .proc_null = -1,
                               .root = -3,
                               .thread_multiple = 3,
                               .err_truncate = 14,
                               .cartesian = 2,
                               .graph = 1,
                               .in_place = ~Word{0},
                               .status_ignore = 1,
                               .comm_world = 0x44000000,
                               .comm_self = 0x44000001,
                               .comm_null = 0x04000000,
                               .byte = 0x4c00010d,
                               .integer = 0x4c00041b,
                               .first_predefined_type = 0x4c000000,
                               .predefined_types = 0x10000};

inline constexpr Abi kStandardAbi{.family = Family::standard,
                                  .handle_bytes = 8,
                                  .status_bytes = 32,
                                  .status_source_at = 0,
                                  .any_source = -1,
                                  .any_tag = -2,
                                  .proc_null = -3,
                                  .root = -4,
                                  .thread_multiple = 4096,
                                  .err_truncate = 15,
                                  .cartesian = 211,
                                  .graph = 212,
                                  .in_place = 1,
                                  .status_ignore = 0,
                                  .comm_world = 0x101,
                                  .comm_self = 0x102,
                                  .comm_null = 0x100,
                                  .byte = 0x247,
                                  .integer = 0x219,
                                  .first_predefined_type = 0x200,
                                  .predefined_types = 0x200};

/// Room for a status of any ABI. Fortran's statuses have the layout of C's.
struct Status {
  alignas(8) int32_t words[8];
};

struct StatusCount {
  uint64_t bytes;
  bool cancelled;
};

inline StatusCount open_mpi_count(const int32_t* status) {
  return {static_cast<uint32_t>(status[4]) | static_cast<uint64_t>(status[5]) << 32,
          status[3] != 0};
}

inline StatusCount mpich_count(const int32_t* status) {
  const auto high = static_cast<uint32_t>(status[1]);
  return {static_cast<uint32_t>(status[0]) | uint64_t{high >> 1} << 32, (high & 1) != 0};
}

}  // namespace lagline::mpi

#include "probes/mpi/library.h"

#include <cstring>

#include "probes/mpi/source.h"
#include "recorder/lock.h"

namespace lagline::mpi {

Library library;

namespace {

std::atomic<LibraryKind> identified_kind;
recorder::Lock identify_lock;

/// Global scope comes first, since executables copy-relocate MPI's data.
void* library_symbol(const Module& provider, const char* name) {
  void* symbol = global_symbol(name);
  return symbol != nullptr ? symbol : symbol_near(provider, name);
}

Word address_of(const Module& provider, const char* name) {
  return reinterpret_cast<Word>(library_symbol(provider, name));
}

Word value_of(const Module& provider, const char* name) {
  const auto* variable = static_cast<const Word*>(library_symbol(provider, name));
  return variable != nullptr ? *variable : 0;
}

/// Returns whether all that the probe cannot do without was found.
bool find_pmpi(const Module& mpi, Pmpi& pmpi) {
  const auto find = [&mpi]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(library_symbol(mpi, name));
    return function != nullptr;
  };
  find(pmpi.group_from_session_pset, "PMPI_Group_from_session_pset");
  find(pmpi.comm_f2c, "PMPI_Comm_f2c");
  find(pmpi.type_f2c, "PMPI_Type_f2c");
  find(pmpi.win_f2c, "PMPI_Win_f2c");
  find(pmpi.session_f2c, "PMPI_Session_f2c");
  return find(pmpi.initialized, "PMPI_Initialized") && find(pmpi.finalized, "PMPI_Finalized") &&
         find(pmpi.query_thread, "PMPI_Query_thread") &&
         find(pmpi.get_library_version, "PMPI_Get_library_version") &&
         find(pmpi.error_class, "PMPI_Error_class") && find(pmpi.type_size_x, "PMPI_Type_size_x") &&
         find(pmpi.get_elements_x, "PMPI_Get_elements_x") &&
         find(pmpi.test_cancelled, "PMPI_Test_cancelled") &&
         find(pmpi.comm_test_inter, "PMPI_Comm_test_inter") &&
         find(pmpi.comm_group, "PMPI_Comm_group") &&
         find(pmpi.comm_remote_group, "PMPI_Comm_remote_group") &&
         find(pmpi.group_size, "PMPI_Group_size") && find(pmpi.group_rank, "PMPI_Group_rank") &&
         find(pmpi.group_translate_ranks, "PMPI_Group_translate_ranks") &&
         find(pmpi.group_free, "PMPI_Group_free") && find(pmpi.topo_test, "PMPI_Topo_test") &&
         find(pmpi.cartdim_get, "PMPI_Cartdim_get") &&
         find(pmpi.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
         find(pmpi.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count");
}

/// Whether `mpi` itself defines the symbol. A library that translates one ABI to another has a
/// second MPI behind it, whose symbols say nothing about the handles that we see.
bool defines(const Module& mpi, const char* name) {
  const void* symbol = mpi.path[0] == '\0' ? global_symbol(name) : symbol_near(mpi, name);
  return mpi.range.contains(reinterpret_cast<uintptr_t>(symbol));
}

bool has_standard_abi(const Module& mpi) {
  if (!defines(mpi, "PMPI_Abi_get_version")) return false;
  const auto get_version =
      reinterpret_cast<int (*)(int*, int*)>(library_symbol(mpi, "PMPI_Abi_get_version"));
  int major = -1;
  int minor = -1;
  return get_version(&major, &minor) == kSuccess && major == 1;
}

void find_open_mpi_handles(const Module& mpi, Library& found) {
  found.abi.comm_world = address_of(mpi, "ompi_mpi_comm_world");
  found.abi.comm_self = address_of(mpi, "ompi_mpi_comm_self");
  found.abi.comm_null = address_of(mpi, "ompi_mpi_comm_null");
  found.abi.byte = address_of(mpi, "ompi_mpi_byte");
  found.abi.integer = address_of(mpi, "ompi_mpi_integer");
  found.fortran_tag = Word{1} << 62;
  // Derived datatypes lie on the heap.
  found.predefined_types[0] = mpi.range;
  found.predefined_types[1] = module_number(0).range;
  found.shared_request[0] = address_of(mpi, "ompi_request_empty");
  found.shared_request[1] = 1 | found.fortran_tag;
}

LibraryKind examine(const Module& provider, Library& found) {
  found.identity = library_symbol(provider, "PMPI_Init");
  if (found.identity == nullptr) return LibraryKind::serial;
  const Module mpi = module_at(found.identity);
  pin(mpi);
  if (has_standard_abi(mpi)) {
    found.abi = kStandardAbi;
  } else if (defines(mpi, "ompi_mpi_comm_world")) {
    found.abi = kOpenMpiAbi;
  } else if (defines(mpi, "MPIR_Dup_fn")) {  // The ABI's MPI_DUP_FN.
    found.abi = kMpichAbi;
  } else {
    return LibraryKind::unknown;
  }
  found.handle_mask = found.abi.handle_bytes == 4 ? Word{UINT32_MAX} : ~Word{0};
  found.predefined_types[0] = {found.abi.first_predefined_type, found.abi.predefined_types};
  if (found.abi.family == Family::open_mpi) find_open_mpi_handles(mpi, found);
  return find_pmpi(mpi, found.pmpi) ? LibraryKind::known : LibraryKind::unknown;
}

bool has_usual_integers(const Module& provider) {
  // Intel's layer for 8-byte integers sits on top of an MPI with 4-byte ones.
  if (provider.file_name().find("ilp64") != std::string_view::npos) return false;
  int64_t bytes = 0;
  return library.pmpi.type_size_x(library.abi.integer, &bytes) == kSuccess && bytes == 4;
}

Binding mpich_binding(Spelling spelling, const Module& provider) {
  if (spelling >= Spelling::f08) {
    return {value_of(provider, "MPI_F08_STATUS_IGNORE"),
            value_of(provider, "MPI_F08_STATUSES_IGNORE"),
            address_of(provider, "MPIR_F08_MPI_IN_PLACE")};
  }
  // The binding notes these addresses on first need, which may be the very call that we are in.
  if (void* note_addresses = library_symbol(provider, "mpirinitf_")) {
    reinterpret_cast<void (*)()>(note_addresses)();
  }
  return {value_of(provider, "MPI_F_STATUS_IGNORE"), value_of(provider, "MPI_F_STATUSES_IGNORE"),
          value_of(provider, "MPIR_F_MPI_IN_PLACE")};
}

}  // namespace

LibraryKind library_kind() { return identified_kind.load(std::memory_order_acquire); }

LibraryKind identify_library(const Module& provider) {
  if (library_kind() != LibraryKind::none) return library_kind();
  // Outside our lock: a library's constructor may call MPI while it holds the loader's.
  Library found{};
  const LibraryKind kind = examine(provider, found);
  bool first = false;
  if (recorder::Guard guard{identify_lock}; guard && library_kind() == LibraryKind::none) {
    library = found;
    identified_kind.store(kind, std::memory_order_release);
    first = true;
  }
  if (first) announce_source(kind, provider);
  return library_kind();
}

bool uses_library(const Module& module) {
  return symbol_near(module, "PMPI_Init") == library.identity;
}

bool find_binding(Spelling spelling, const Module& provider, Binding& binding) {
  const Abi& abi = library.abi;
  if (spelling <= Spelling::c_large) {
    binding = {abi.status_ignore, abi.status_ignore, abi.in_place};
    return true;
  }
  if (abi.family == Family::standard || !has_usual_integers(provider)) return false;
  binding = abi.family == Family::mpich ? mpich_binding(spelling, provider)
                                        : Binding{value_of(provider, "MPI_F_STATUS_IGNORE"),
                                                  value_of(provider, "MPI_F_STATUSES_IGNORE"),
                                                  address_of(provider, "mpi_fortran_in_place_")};
  return binding.status_ignore != 0 && binding.statuses_ignore != 0;
}

}  // namespace lagline::mpi

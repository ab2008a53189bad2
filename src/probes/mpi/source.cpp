#include "probes/mpi/source.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstring>

#include "recorder/keep_errno.h"
#include "recorder/lock.h"
#include "recorder/own_code.h"

namespace lagline::mpi {
namespace {

constexpr const char* kGapReasons[] = {
    "MPI was started by a call that Lagline did not see (PMPI_Init, another tool, or dlsym on "
    "MPI's own handle); calls made that way were missed",
    "the process holds a second MPI library, whose calls ran untouched and were missed",
    "Fortran calls have no bytes or peers: this binding has 8-byte integers or unknown constants",
    "too many requests were open at once: some receives have no bytes or peer",
    "there were too many communicators: calls on some have no peer and are missing from the "
    "messages",
};

recorder::Lock reason_lock;
std::atomic<uint32_t> gaps_reported;

/// `subject` is what the sentence begins with, such as a library's name.
void add_reason(bool active, const char* subject, const char* predicate = "") {
  static char reasons[1000];
  if (recorder::Guard guard{reason_lock}) {
    const size_t used = std::strlen(reasons);
    std::snprintf(reasons + used, sizeof reasons - used, "%s%s%s", used != 0 ? "; " : "", subject,
                  predicate);
    recorder::set_source("mpi", active, reasons);
  }
}

/// An executable that takes a function's address lists it as an undefined symbol with a value.
bool is_definition(const void* address) {
  Dl_info info;
  void* symbol = nullptr;
  return dladdr1(address, &info, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
         static_cast<const ElfW(Sym)*>(symbol)->st_shndx != SHN_UNDEF;
}

/// A definition of one of the usual functions that the program reaches before ours.
const void* definition_before_ours() {
  for (const char* name :
       {"MPI_Init",     "MPI_Init_thread", "MPI_Finalize", "MPI_Send",      "MPI_Isend",
        "MPI_Recv",     "MPI_Irecv",       "MPI_Sendrecv", "MPI_Wait",      "MPI_Waitall",
        "MPI_Barrier",  "MPI_Bcast",       "MPI_Reduce",   "MPI_Allreduce", "MPI_Allgather",
        "MPI_Alltoall", "MPI_File_open",   "MPI_Put",      "mpi_init_",     "mpi_send_",
        "mpi_barrier_", "mpi_allreduce_"}) {
    const void* first = global_symbol(name);
    if (first != nullptr && !recorder::is_own_code(first) && is_definition(first)) return first;
  }
  return nullptr;
}

/// Returns whether there is one.
bool report_tool_in_front(bool active) {
  const void* definition = definition_before_ours();
  if (definition == nullptr) return false;
  const Module tool = module_at(definition);
  if (tool.path[0] == '\0') {
    add_reason(active,
               "the program itself defines MPI functions (a PMPI tool or an MPI is linked "
               "into it), so calls to those were missed; link that as a shared library");
  } else {
    add_reason(active, tool.file_name().data(),
               " defines MPI functions and comes before Lagline, so calls to those were "
               "missed; preload it outside `lagline run` and both will see them");
  }
  return true;
}

bool was_initialized(const Module& module) {
  const auto initialized = reinterpret_cast<int (*)(int*)>(symbol_near(module, "PMPI_Initialized"));
  int flag = 0;
  return initialized != nullptr && initialized(&flag) == kSuccess && flag != 0;
}

/// A process that used MPI without one call through us would otherwise leave no word of it.
[[gnu::destructor]] void report_unseen_mpi() {
  if (!recorder::is_counting()) return;
  if (library_kind() != LibraryKind::none) return;
  const recorder::KeepErrno keep;
  const Module mpi = module_named("libmpi");
  if (mpi.range.size != 0 && was_initialized(mpi) && recorder::enabled("mpi") &&
      recorder::start() && !report_tool_in_front(false)) {
    add_reason(false, mpi.file_name().data(),
               " was called through dlsym on its own handle (as ctypes and Julia do) or as "
               "PMPI_*, so all MPI calls were missed");
  }
}

}  // namespace

void announce_source(LibraryKind kind, const Module& provider) {
  if (kind == LibraryKind::unknown) {
    add_reason(false, provider.file_name().data(),
               " has none of the ABIs that Lagline knows (Open MPI, MPICH, MPI 5), so it "
               "ran untouched");
    return;
  }
  recorder::set_source("mpi", true);
  if (kind == LibraryKind::serial) {
    add_reason(true, provider.file_name().data(),
               " is a serial stub with no PMPI_*: calls are counted and timed, but have no "
               "bytes or peers");
  }
  report_tool_in_front(true);
}

void report_gap(Gap gap) {
  const uint32_t bit = 1U << static_cast<int>(gap);
  if ((gaps_reported.load(std::memory_order_relaxed) & bit) != 0) return;
  if ((gaps_reported.fetch_or(bit) & bit) != 0) return;
  add_reason(library_kind() != LibraryKind::unknown, kGapReasons[static_cast<int>(gap)]);
}

}  // namespace lagline::mpi

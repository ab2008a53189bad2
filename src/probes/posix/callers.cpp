#include "probes/posix/callers.h"

#include <algorithm>

#include "format/hash.h"
#include "recorder/calls.h"
#include "recorder/keep_errno.h"
#include "recorder/modules.h"
#include "recorder/own_code.h"

namespace lagline::posix {
namespace {

using format::Domain;

enum class Code : uint8_t { executable, library, runtime };

/// How the file names of runtimes begin that do I/O of their own outside any recorded call.
/// libfaketime reads its settings while it holds the lock of the clock that we would read.
constexpr std::string_view kRuntimes[] = {
    "libmpi.",     "libmpi_",    "libmpich",   "libopen-pal", "libopen-rte", "libprrte",
    "mca_",        "libmca_",    "libpmi",     "pmix_mca_",   "libucp.",     "libucs.",
    "libuct",      "libucm.",    "libfabric.", "libpsm",      "libhwloc.",   "hwloc_",
    "libibverbs.", "libnuma.",   "libcuda.",   "libcudart.",  "libcupti.",   "libnccl.",
    "libnvidia-",  "libnvperf_", "libomp.",    "libiomp5.",   "libgomp.",    "libjemalloc",
    "libtcmalloc", "libfaketime"};

constexpr int kCodeBits = 9;
/// Return addresses, shifted left by two, with a Code in the low bits.
std::atomic<uintptr_t> known_code[1 << kCodeBits];

Code judge_code(uintptr_t address) {
  const recorder::KeepErrno keep;
  const recorder::LoadedModule module = recorder::find_module(address - 1);
  if (!module) return Code::library;
  std::string_view name = module.path;
  if (name.empty()) return Code::executable;
  name.remove_prefix(name.rfind('/') + 1);
  const auto begins_name = [&](std::string_view start) { return name.starts_with(start); };
  return std::ranges::any_of(kRuntimes, begins_name) ? Code::runtime : Code::library;
}

Code code_at(uintptr_t address) {
  std::atomic<uintptr_t>& slot = known_code[format::mix(0, address) >> (64 - kCodeBits)];
  uintptr_t known = slot.load(std::memory_order_relaxed);
  if (known >> 2 != address) {
    known = address << 2 | static_cast<uintptr_t>(judge_code(address));
    slot.store(known, std::memory_order_relaxed);
  }
  return static_cast<Code>(known & 3);
}

/// Null if the thread is in no call, or has left it by an exception.
const recorder::Name* open_call(Caller caller) {
  const recorder::Thread* thread = recorder::current_thread;
  const bool inside = thread->gate == recorder::kSplitCall || thread->gate > caller.sp;
  return inside ? thread->path->name : nullptr;
}

}  // namespace

Owner owner_of(Caller caller) {
  if (recorder::is_own_code(reinterpret_cast<const void*>(caller.pc))) return Owner::plumbing;
  const Code code = code_at(caller.pc);
  const recorder::Name* within = open_call(caller);
  // Within a call, the executable's code is a callback or a signal handler.
  if (within != nullptr && code != Code::executable) {
    if (within->domain == Domain::mpi) {
      return within->role == format::Role::io ? Owner::mpi_io : Owner::plumbing;
    }
    if (within->domain == Domain::cuda || within->domain == Domain::nccl) return Owner::plumbing;
  }
  return code == Code::runtime ? Owner::plumbing : Owner::program;
}

bool is_mpi_io_helper(std::string_view path) {
  constexpr std::string_view kParts[] = {".shfp.", ".locktest.", "_cid-"};
  path.remove_prefix(path.rfind('/') + 1);
  const auto in_name = [&](std::string_view part) { return path.find(part) != path.npos; };
  return path.ends_with(".lock") || std::ranges::any_of(kParts, in_name);
}

}  // namespace lagline::posix

// What happens at an entry point's first call: finding the next definition, and choosing a wrapper.

#include <bit>

#include "format/system_files.h"
#include "probes/mpi/callers.h"
#include "probes/mpi/shapes.h"
#include "probes/mpi/source.h"
#include "probes/mpi/weak_references.h"
#include "probes/mpi/world.h"
#include "recorder/keep_errno.h"
#include "recorder/spare_stack.h"

namespace lagline::mpi {
namespace {

/// It holds no pointer, so that the loader need not write to its pages in every process of a job.
struct Function {
  /// The usual name and the large-count one.
  char names[2][36];
  char lower[32];
  format::Role role;
  uint8_t arity;
  uint8_t at;
};

constexpr Function kFunctions[] = {
#define MPI_FUNCTION(name, lower, spellings, arity, role, shape, at) \
  {{"MPI_" #name, "MPI_" #name "_c"}, #lower, format::Role::role, arity, at},
#include "probes/mpi/functions.def"
#undef MPI_FUNCTION
};

constexpr const Shape* kShapes[] = {
#define MPI_FUNCTION(name, lower, spellings, arity, role, shape, at) &(shape),
#include "probes/mpi/functions.def"
#undef MPI_FUNCTION
};

/// Each is filled in at its first call.
constinit recorder::Name function_names[std::size(kFunctions)][2] = {};

constexpr const char* kSuffixes[kSpellings] = {
    "", "_c", "_", "__", "_cptr_", "_f08_", "_f08_large_", "_f08ts_", "_f08ts_large_"};

/// Which name an entry point is.
struct Symbol {
  const Function& function;
  Spelling spelling;

  explicit Symbol(const EntryPoint& entry)
      : function(kFunctions[(&entry - lagline_mpi_entry_points) / kSpellings]),
        spelling(static_cast<Spelling>((&entry - lagline_mpi_entry_points) % kSpellings)) {}

  const Shape& shape() const { return *kShapes[&function - kFunctions]; }
  const recorder::Name& name() const {
    const size_t which = large_counts() ? 1 : 0;
    recorder::Name& known = function_names[&function - kFunctions][which];
    return known = {format::Domain::mpi, function.role, function.names[which]};
  }
  bool in_fortran() const { return spelling >= Spelling::fortran; }
  bool large_counts() const {
    return spelling == Spelling::c_large || spelling == Spelling::f08_large ||
           spelling == Spelling::f08_section_large;
  }
  Handler handler_of(const Shape& shape) const {
    return std::bit_cast<Handler>(shape.wrappers[in_fortran() ? 1 : 0]);
  }
  format::Text<64> text() const {
    return format::Text<64>("%s%s%s", in_fortran() ? "mpi_" : "",
                            in_fortran() ? function.lower : function.names[0],
                            kSuffixes[static_cast<int>(spelling)]);
  }
};

/// Answers a program that found an MPI name only because we export it. There is no MPI: nothing is
/// initialised, and everything else fails.
Word answer_without_mpi(const EntryPoint& entry, Frame& frame) {
  constexpr int kErrOther = 16;
  const Symbol symbol(entry);
  const std::string_view name = symbol.function.lower;
  const auto store = [&frame](size_t position, int value) {
    if (frame[position] != 0) *reinterpret_cast<int*>(frame[position]) = value;
  };
  if (name == "initialized" || name == "finalized") {
    store(0, 0);
    if (symbol.in_fortran()) store(1, kSuccess);
    return kSuccess;
  }
  if (name == "comm_rank" || name == "comm_size") store(1, name == "comm_size" ? 1 : 0);
  return kErrOther;
}

void* find_private_definition(const char* name, uintptr_t caller) {
  static std::atomic<uint64_t> loaded_at_last_failure;
  if (void* near = symbol_near(module_at(caller), name)) return near;
  // The caller's library may have jumped here, which leaves another's return address. Searching
  // all is slow, so it is not repeated for a program that keeps asking whether there is an MPI.
  const uint64_t loaded = modules_loaded();
  if (loaded == loaded_at_last_failure.load()) return nullptr;
  void* found = symbol_anywhere(name);
  if (found == nullptr && symbol_anywhere("MPI_Init") == nullptr &&
      symbol_anywhere("mpi_init_") == nullptr) {
    loaded_at_last_failure.store(loaded);
  }
  return found;
}

void describe(EntryPoint& entry, const Symbol& symbol, void* next, const Module& provider) {
  pin(provider);
  add_provider(provider.range);
  entry.name = &symbol.name();
  entry.arity = symbol.function.arity;
  entry.at = symbol.function.at;
  entry.large_counts = symbol.large_counts();
  entry.sections = symbol.spelling >= Spelling::f08_section;
  entry.next.store(next, std::memory_order_release);
  if (symbol.in_fortran() && library_kind() == LibraryKind::known &&
      library.abi.family == Family::mpich && lagline_mpi_fortran_binding.size == 0 &&
      provider.range.contains(reinterpret_cast<uintptr_t>(symbol_near(provider, "pmpi_init_")))) {
    lagline_mpi_fortran_binding.begin = provider.range.begin;
    std::atomic_thread_fence(std::memory_order_release);
    lagline_mpi_fortran_binding.size = provider.range.size;
  }
}

const Shape& lasting_shape(EntryPoint& entry, const Symbol& symbol, const Module& provider) {
  const Shape& shape = symbol.shape();
  if (!shape.needs_abi) return shape;
  if (library_kind() == LibraryKind::serial) return kPlain;
  if (find_binding(symbol.spelling, provider, entry.binding)) return shape;
  report_gap(Gap::fortran_arguments);
  return kPlain;
}

/// Where MPI was opened privately, another plugin may bring another MPI under the same names. These
/// are the callers known to use ours, each mixed with its entry point.
constexpr int kCheckedCallerBits = 11;
std::atomic<uintptr_t> checked_callers[1 << kCheckedCallerBits];

uintptr_t caller_key(const EntryPoint& entry, uintptr_t caller) {
  return caller ^ static_cast<uintptr_t>(&entry - lagline_mpi_entry_points) << 48;
}

std::atomic<uintptr_t>& checked_caller(uintptr_t key) {
  return checked_callers[slot_of<kCheckedCallerBits>(key)];
}

Route bypass(EntryPoint& entry, void* next, bool global) {
  if (global) {
    entry.next.store(next, std::memory_order_relaxed);
    entry.bypassed.store(true, std::memory_order_release);
  }
  return {nullptr, next};
}

void check_weak_references(uintptr_t caller) {
  static std::atomic<uintptr_t> last_checked;
  const Module module = module_at(caller);
  if (last_checked.exchange(module.range.begin) != module.range.begin)
    clear_unmet_weak_references(module);
}

Route find_route(EntryPoint& entry, uintptr_t caller) {
  check_weak_references(caller);
  const Symbol symbol(entry);
  const auto name = symbol.text();
  void* next = next_symbol(name.c_str());
  const bool global = next != nullptr;
  if (!global) next = find_private_definition(name.c_str(), caller);
  if (next == nullptr) return {answer_without_mpi, nullptr};

  const Module provider = module_at(next);
  if (!recorder::enabled("mpi") || !recorder::start()) return bypass(entry, next, global);
  const LibraryKind kind = identify_library(provider);
  if (kind == LibraryKind::none) return {nullptr, next};
  if (kind == LibraryKind::unknown) return bypass(entry, next, global);

  const void* known_next = entry.next.load(std::memory_order_acquire);
  if (known_next != nullptr ? known_next != next : !global && !uses_library(provider)) {
    report_gap(Gap::second_library);
    return {nullptr, next};
  }
  if (known_next == nullptr) describe(entry, symbol, next, provider);

  if (kind == LibraryKind::known && &symbol.shape() != &kInit && !notice_world() &&
      symbol.shape().needs_abi) {
    return {symbol.handler_of(kPlain), nullptr};
  }
  const Shape& shape = lasting_shape(entry, symbol, provider);
  const Handler handler = symbol.handler_of(shape);
  if (global) {
    entry.handler.store(handler, std::memory_order_release);
    // For the binding's own calls, the trampoline's way past us is shorter still.
    const auto add_shortcut = shape.add_shortcut[symbol.in_fortran()];
    if (add_shortcut != nullptr && !lagline_mpi_fortran_binding.contains(caller))
      add_shortcut(entry);
  } else {
    entry.private_handler.store(handler, std::memory_order_release);
    const uintptr_t key = caller_key(entry, caller);
    checked_caller(key).store(key, std::memory_order_release);
  }
  return {handler, nullptr};
}

[[gnu::noinline]] Route find_route_keeping_errno(EntryPoint& entry, uintptr_t caller) {
  const recorder::KeepErrno keep;
  Route route{};
  recorder::on_spare_stack([&] { route = find_route(entry, caller); });
  return route;
}

}  // namespace
}  // namespace lagline::mpi

using lagline::mpi::EntryPoint;

[[gnu::used]] constinit EntryPoint
    lagline_mpi_entry_points[std::size(lagline::mpi::kFunctions) * lagline::mpi::kSpellings] = {};
[[gnu::used]] lagline::mpi::AddressRange lagline_mpi_fortran_binding;

[[gnu::used]] lagline::mpi::Route lagline_mpi_route(EntryPoint& entry, lagline::mpi::Frame& frame) {
  using namespace lagline::mpi;
  if (entry.bypassed.load(std::memory_order_acquire)) return {nullptr, entry.next.load()};
  const uintptr_t caller = frame.caller().pc;
  const uintptr_t key = caller_key(entry, caller);
  if (checked_caller(key).load(std::memory_order_acquire) == key) {
    return {entry.private_handler.load(std::memory_order_relaxed), nullptr};
  }
  return find_route_keeping_errno(entry, caller);
}

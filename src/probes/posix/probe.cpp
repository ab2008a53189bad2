// Starts the probe, and follows the calls that change what descriptors and paths mean.
#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>

#include "probes/posix/calls.h"
#include "probes/posix/descriptors.h"
#include "probes/posix/files.h"
#include "probes/posix/streams.h"
#include "recorder/clock.h"
#include "recorder/keep_errno.h"
#include "recorder/memory.h"

namespace lagline::posix {
namespace {

constexpr int64_t kSamplePeriodNs = 10'000'000;
constexpr int64_t kQuickCallNs = 1'000'000;
/// The timeline shows a call that does not cut its gap too early, by at most this much.
constexpr int64_t kLongestUncutGapNs = 1'000'000'000;

/// Whether the program's calls come to us. They do not if Kokkos or CUDA loaded the library.
bool is_interposed(const State& known) {
  const uint32_t before = known.folder_generation;
  if (void* global = dlsym(RTLD_DEFAULT, "fchdir")) reinterpret_cast<int (*)(int)>(global)(-1);
  return known.folder_generation != before;
}

/// Returns why I/O cannot be recorded, if it cannot.
std::string_view make_state() {
  if (!recorder::enabled("io")) return "switched off";
  auto* known = static_cast<State*>(recorder::reserve_wiped_on_fork(sizeof(State)));
  if (known == nullptr) return "there is no memory for the table of files";
  the_state = known;
  if (is_interposed(*known)) return {};
  the_state = nullptr;
  return "the library was not preloaded; start the program with lagline run";
}

void start_probe() {
  const recorder::KeepErrno keep;
  const std::string_view problem = state() == nullptr ? make_state() : "";
  if (!problem.empty()) return recorder::set_source("io", false, problem);
  State& known = *state();
  known.sample_period = recorder::ticks_for_ns(kSamplePeriodNs);
  known.quick_call = recorder::ticks_for_ns(kQuickCallNs);
  known.longest_uncut_gap = recorder::ticks_for_ns(kLongestUncutGapNs);
  local.last_cutting_site = 0;
  start_files(known);
  recorder::at_bare_close(forget);
  recorder::at_finish(count_unflushed_streams);
  recorder::at_pause([](bool paused) { state()->paused = paused; });
  known.started = true;
  if (!follow_stream_buffers()) {
    recorder::set_source("io", true,
                         "this C library's stdio cannot be followed: its calls are counted, but "
                         "their time and their bytes per file are missing");
  }
}

[[gnu::constructor(101)]] void register_probe() {
  // A process whose start is put off must hear of the calls that may start it.
  if (recorder::may_record()) make_state();
  recorder::at_start(start_probe);
}

}  // namespace

constinit std::atomic<State*> the_state = nullptr;
__thread Local local __attribute__((tls_model("initial-exec"))) = {};

bool is_vfork_child() {
  if (!recorder::is_hands_off() && getpid() != local.vfork_parent &&
      getppid() == local.vfork_parent)
    return true;
  local.vfork_parent = 0;
  return false;
}

Word replacing(Id id, const Arguments& given, Caller /*caller*/) {
  const Word result = forward(id, given);
  forget(given.integer(function_of(id).at));
  return result;
}

Word replacing_stream(Id id, const Arguments& given, Caller /*caller*/) {
  const int descriptor = descriptor_of(given.pointer<FILE>(function_of(id).at));
  const Word result = forward(id, given);
  forget(descriptor);
  return result;
}

Word closing_range(Id id, const Arguments& given, Caller /*caller*/) {
  const Word result = forward(id, given);
  constexpr int kOnlyOnExec = 1 << 2;  // CLOSE_RANGE_CLOEXEC
  if (function_of(id).at != 1) {
    forget_range(given.integer(0), UINT32_MAX);
  } else if (static_cast<int>(result) == 0 && (given.integer(2) & kOnlyOnExec) == 0) {
    forget_range(given.integer(0), given.integer(1));
  }
  return result;
}

Word closing_folder(Id id, const Arguments& given, Caller /*caller*/) {
  if (given[0] != 0) forget(dirfd(given.pointer<DIR>(0)));
  return forward(id, given);
}

Word changing_folder(Id id, const Arguments& given, Caller /*caller*/) {
  const Word result = forward(id, given);
  ++state()->folder_generation;
  return result;
}

Word setting_signal_stack(Id id, const Arguments& given, Caller /*caller*/) {
  const Word result = forward(id, given);
  const stack_t* stack = given.pointer<stack_t>(0);
  if (static_cast<int>(result) == 0 && stack != nullptr && !in_vfork_child()) {
    local.signal_stack = reinterpret_cast<uintptr_t>(stack->ss_sp);
    local.signal_stack_bytes = (stack->ss_flags & SS_DISABLE) != 0 ? 0 : stack->ss_size;
  }
  return result;
}

/// Returns the real vfork. That returns twice, so it must be jumped to with no frame of ours left.
extern "C" [[gnu::used]] void* lagline_io_before_vfork() {
  if (state() != nullptr && !recorder::is_hands_off() && !in_vfork_child())
    local.vfork_parent = getpid();
  return next<void>(Id::of_vfork);
}

}  // namespace lagline::posix

// clang-format off
asm(R"(
  .pushsection .text
  .p2align 4
  .globl vfork
  .type vfork, %function
vfork:
  .cfi_startproc
)"
#if defined(__x86_64__)
R"(
    endbr64
    push %rax
    .cfi_adjust_cfa_offset 8
    call lagline_io_before_vfork
    pop %rcx
    .cfi_adjust_cfa_offset -8
    jmp *%rax
)"
#elif defined(__aarch64__)
R"(
    hint 34
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -8
    bl lagline_io_before_vfork
    ldp x29, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    mov x16, x0
    br x16
)"
#endif
R"(
  .cfi_endproc
  .size vfork, . - vfork
  .popsection
)");
// clang-format on

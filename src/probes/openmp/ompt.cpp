#include "probes/openmp/ompt.h"

#include <strings.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <utility>

#include "format/layout.h"
#include "probes/openmp/ompt_abi.h"
#include "recorder/keep_errno.h"
#include "recorder/linkage.h"

namespace lagline::openmp {
namespace {

using ompt::Data;

/// What we keep in a task's data. The runtime sets an explicit task's to 0.
enum TaskMark : uint64_t { kExplicitTask, kUnrecordedShare, kWorkersShare };
/// A primary thread's share holds the address to which the runtime returns after the region.
bool is_primary_share(const Data* task) { return task->value > kWorkersShare; }

struct Announcement {
  Caller caller;
  uintptr_t code;
};
__thread Announcement announced __attribute__((tls_model("initial-exec")));
__thread uintptr_t fork_return_address __attribute__((tls_model("initial-exec")));
/// A bit for each, the innermost lowest: whether it is recorded.
__thread uint64_t open_taskwaits __attribute__((tls_model("initial-exec")));

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// The runtime's entry point keeps a frame pointer, above which lies the program's return address.
Caller caller_of_runtime(const ompt::Frame* frame, const void* return_address) {
  const uintptr_t pc = address_of(return_address);
#if defined(__x86_64__)
  constexpr uintptr_t kNearBytes = 64 << 10;
  const auto* saved = static_cast<const uintptr_t*>(frame ? frame->enter_frame.pointer : nullptr);
  if (address_of(saved) - address_of(&pc) < kNearBytes && saved[1] == pc) {
    return {pc, address_of(saved + 2)};
  }
#else
  static_cast<void>(frame);
#endif
  return caller_at(pc);
}

void on_parallel_begin(Data* /*task*/, const ompt::Frame* frame, Data* parallel, unsigned threads,
                       int flags, const void* return_address) {
  Announcement start = std::exchange(announced, {});
  if (start.code == 0)
    start = {caller_of_runtime(frame, return_address), address_of(return_address)};
  // What the runtime starts for a `teams` construct is no region of the program's.
  const bool programs = (flags & ompt::kLeague) == 0 && return_address != nullptr;
  fork_return_address = address_of(return_address);
  parallel->pointer = programs ? begin_fork(start.caller, start.code, threads == 1) : nullptr;
}

void on_implicit_task(int scope, Data* parallel, Data* task, unsigned /*threads*/, unsigned index,
                      int flags) {
  if (scope != ompt::kScopeBegin) {
    if (task != nullptr && is_primary_share(task)) end_team();
    return;
  }
  const bool in_team = (flags & ompt::kInitialTask) == 0 && parallel != nullptr;
  const auto* region = static_cast<const Region*>(in_team ? parallel->pointer : nullptr);
  task->value = kUnrecordedShare;
  if (region == nullptr) return;
  task->value = index == 0 ? fork_return_address : kWorkersShare;
  begin_share(region, index == 0);
}

void on_sync_wait(int kind, int scope, Data* /*parallel*/, Data* task, const void* return_address) {
  if (task == nullptr || task->value < kWorkersShare) return;
  if (scope != ompt::kScopeBegin) return end_wait();
  const uintptr_t code = address_of(return_address);
  const bool ends_region = kind == ompt::kBarrierOfParallel ||
                           (kind == ompt::kImplicitBarrier && (code == 0 || code == task->value));
  if (ends_region) return end_share();
  const bool for_tasks = kind == ompt::kTaskwait || kind == ompt::kTaskgroup;
  begin_wait(for_tasks ? WaitFor::tasks : WaitFor::team, code != 0 ? code : region_code());
}

/// A `taskwait` with dependences is told of as a task that is made and completed.
void on_task_create(Data* maker, const ompt::Frame* /*frame*/, Data* /*made*/, int flags,
                    int /*has_dependences*/, const void* return_address) {
  if ((flags & ompt::kTaskwaitTask) == 0) return;
  const uintptr_t code = address_of(return_address);
  const bool is_recorded = maker != nullptr && maker->value >= kWorkersShare;
  open_taskwaits = open_taskwaits << 1 | (is_recorded ? 1 : 0);
  if (is_recorded) begin_wait(WaitFor::tasks, code != 0 ? code : region_code());
}

/// Only the switches from a share to a task and back matter.
void on_task_switch(Data* prior, int status, Data* next) {
  if (status == ompt::kTaskwaitComplete) {
    if ((std::exchange(open_taskwaits, open_taskwaits >> 1) & 1) != 0) end_wait();
    return;
  }
  if (prior == nullptr || next == nullptr) return;
  if (prior->value >= kWorkersShare && next->value == kExplicitTask) begin_task();
  if (prior->value == kExplicitTask && next->value >= kWorkersShare) end_task();
}

int initialize(ompt::Lookup lookup, int /*initial_device*/, Data* /*tool*/) {
  const auto set_callback = reinterpret_cast<ompt::SetCallback>(lookup("ompt_set_callback"));
  const auto set = [&](ompt::Event event, auto* callback) {
    return set_callback != nullptr &&
           set_callback(event, reinterpret_cast<void*>(callback)) == ompt::kSetAlways;
  };
  if (set(ompt::kParallelBegin, on_parallel_begin) && set(ompt::kImplicitTask, on_implicit_task) &&
      set(ompt::kTaskSchedule, on_task_switch) && set(ompt::kSyncRegionWait, on_sync_wait)) {
    set(ompt::kTaskCreate, on_task_create);
    return 1;
  }
  recorder::set_source("openmp", false, "the OpenMP runtime does not report regions and barriers");
  return 0;
}

constinit ompt::Tool our_tool = {initialize, [](Data* /*tool*/) {}, {}};

struct OtherTools {
  format::List<ompt::StartTool, 8> linked;
  bool in_executable = false;
  /// The runtime then loads Archer, which keeps it from reporting races that are none.
  bool thread_sanitizer = false;
};

OtherTools find_other_tools() {
  OtherTools tools;
  recorder::for_each_other_module([&](const auto& module, const recorder::Linkage& linkage) {
    tools.thread_sanitizer |= linkage.function("__tsan_init") != nullptr;
    // A runtime's own definition only looks for the next.
    void* start = linkage.function("ompt_start_tool");
    if (start == nullptr || linkage.function("__kmpc_fork_call") != nullptr) return;
    tools.in_executable |= module.path[0] == '\0';
    if (!tools.linked.full()) tools.linked.push_back(reinterpret_cast<ompt::StartTool>(start));
  });
  return tools;
}

void say_interface_is_taken() {
  recorder::set_source("openmp", false,
                       "another tool uses the OpenMP runtime's tool interface, which takes only "
                       "one; run without that tool to see parallel regions");
}

/// The runtime never asks us in these cases.
void report_openmp_source() {
  const char* setting = getenv("OMP_TOOL");
  if (!recorder::enabled("openmp")) {
    recorder::set_source("openmp", false, "--no-openmp was given");
  } else if (setting != nullptr && strcasecmp(setting, "disabled") == 0) {
    recorder::set_source("openmp", true, "OMP_TOOL=disabled hides the regions of LLVM's runtime");
  } else if (const auto program = recorder::find_module(getauxval(AT_ENTRY))) {
    const recorder::Linkage linkage(program);
    if (linkage.function("ompt_start_tool") != nullptr) say_interface_is_taken();
  }
}

[[gnu::constructor(101)]] void prepare_openmp_source() { recorder::at_start(report_openmp_source); }

}  // namespace

void announce_region(Caller caller, uintptr_t code) { announced = {caller, code}; }

/// A runtime takes one tool. Whichever it would have taken without us comes first.
LAGLINE_EXPORT ompt::Tool* ompt_start_tool(unsigned version, const char* runtime) {
  const recorder::KeepErrno keep;
  const bool wanted = recorder::enabled("openmp");
  const OtherTools others = find_other_tools();
  ompt::Tool* other = nullptr;
  for (const ompt::StartTool start : others.linked) {
    // One in the executable comes before ours, so it is what has called us.
    if (other == nullptr && !others.in_executable) other = start(version, runtime);
  }
  const char* named = getenv("OMP_TOOL_LIBRARIES");
  if (other != nullptr || others.in_executable || others.thread_sanitizer ||
      (named != nullptr && named[0] != '\0')) {
    if (wanted) say_interface_is_taken();
    return other;
  }
  return wanted && getenv(format::kRunVariable) != nullptr ? &our_tool : nullptr;
}

}  // namespace lagline::openmp

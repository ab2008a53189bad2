#include "probes/cuda/process_record.h"

#include <utility>

namespace lagline::cuda {
namespace {

Lock process_lock;
format::GpuProcess process_record;
bool process_record_changed;

void change_process_record(auto&& change) {
  const Guard guard{process_lock};
  if (!guard) return;
  change(process_record);
  process_record_changed = true;
}

}  // namespace

void start_process_record() {
  const char* forced = std::getenv("CUDA_FORCE_PTX_JIT");
  change_process_record(
      [&](format::GpuProcess& record) { record.jit_forced = forced != nullptr && *forced == '1'; });
  write_process_record();
}

void note_jit(const nvidia::JitActivity& jit) {
  change_process_record([&](format::GpuProcess& record) {
    if (jit.operation == nvidia::kJitCacheLoad) ++record.jit_cache_loads;
    if (jit.operation != nvidia::kJitCompile) return;
    ++record.jit_compilations;
    if (jit.start != 0 && jit.end > jit.start) record.jit_time += jit.end - jit.start;
  });
}

void note_handed_over(bool handed_over) {
  bool changed = false;
  change_process_record([&](format::GpuProcess& record) {
    // A tool that ends in an exit handler takes nothing from the recording.
    if (record.flushed || record.handed_over == handed_over) return;
    changed = true;
    record.handed_over = handed_over;
    if (handed_over) {
      ++record.handovers;
      record.last_handover = recorder::ticks();
    } else {
      record.handed_over_time += recorder::ticks() - record.last_handover;
    }
  });
  if (changed) write_process_record();
}

void write_process_record() {
  const Guard guard{process_lock};
  if (guard && std::exchange(process_record_changed, false)) {
    recorder::emit(format::Stream::catalog, process_record);
  }
}

void finish_process_record(bool flushed) {
  change_process_record([&](format::GpuProcess& record) {
    record.flushed = flushed;
    record.stuck = !flushed;
  });
  write_process_record();
}

}  // namespace lagline::cuda

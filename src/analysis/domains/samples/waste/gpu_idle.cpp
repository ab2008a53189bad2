// A GPU waits for its host within the job's steps, for no reason that another kind knows.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

constexpr std::string_view kGpuIdle = "gpu-idle";

bool is_in_steps(const KeptSample& sample, const SampledProcess& process, const Result& result) {
  const std::optional<Loop>& loop = result.loop;
  return sample.feeds_gpu && loop && loop->step == process.source.step &&
         sample.time_s >= loop->start_s && sample.time_s <= loop->end_s;
}

enum CudaCall : uint8_t { kAllocating = 1, kFreeing, kCopying, kSyncing };

uint8_t cuda_call_named(std::string_view name) {
  if (!name.starts_with("cu") || name.find("::") != name.npos) return 0;
  if (contains_any(name, {"Free", "MemRelease", "MemUnmap", "HostUnregister"})) return kFreeing;
  if (contains_any(name,
                   {"Malloc", "Alloc", "MemCreate", "MemMap", "MemSetAccess", "HostRegister"}))
    return kAllocating;
  return contains_any(name, {"Memcpy"})        ? kCopying
         : contains_any(name, {"Synchronize"}) ? kSyncing
                                               : 0;
}

/// Calls come too quickly here to tell by the clock which one a sample was in.
uint8_t mark_cuda_call(SeenStack stack) {
  for (const SeenFrame& frame : stack) {
    if (frame.is_python() && frame.function == "empty_cache" && is_python_library(frame.file))
      return kFreeing;
    if (const uint8_t call = frame.is_python() ? 0 : cuda_call_named(frame.function)) return call;
  }
  return 0;
}

/// A stack may lack its innermost frames.
uint8_t cuda_call_of(const Sight& sight) {
  if (sight.marks != 0 || sight.call == nullptr || sight.state == SampleState::running)
    return sight.marks;
  return cuda_call_named(sight.call->text);
}

/// The allocating or freeing function that took most time, and its calls on one of the ranks.
std::string busiest_call_text(const Result& result, const Finding& finding) {
  const Call* most = nullptr;
  for (const Call& call : result.calls) {
    const uint8_t kind = call.domain == Domain::cuda ? cuda_call_named(call.name) : 0;
    if ((kind == kAllocating || kind == kFreeing) && call.rank == finding.ranks.front() &&
        (most == nullptr || call.time_s > most->time_s))
      most = &call;
  }
  return most != nullptr ? fmt::format(": {} calls of {}", count_text(most->count), most->name)
                         : "";
}

std::string idle_text(const WasteCase& found) { return "the GPU idles " + amount_text(found); }

// ---- Allocating and freeing ----

/// A part beside those two: idle time that follows from the freeing.
constexpr uint8_t kDrained = kSyncing;

uint8_t memory_part(const Sight& sight) {
  const uint8_t call = cuda_call_of(sight);
  return call <= kFreeing ? call : 0;
}

/// By how much more the GPU idled between two times than in the other steps. 0 if those are few.
double grown_idle_s(const GpuIdleTime& exact, double from_s, double to_s) {
  const double width_s = (exact.to_s - exact.from_s) / exact.by_window_s.size();
  std::vector<float> outside_s;
  double within_s = 0, within = 0;
  for (size_t i = 0; i < exact.by_window_s.size(); ++i) {
    const double start_s = exact.from_s + i * width_s;
    const bool is_within = start_s + width_s >= from_s && start_s <= to_s;
    within_s += is_within ? exact.by_window_s[i] : 0;
    within += is_within ? 1 : 0;
    if (!is_within) outside_s.push_back(exact.by_window_s[i]);
  }
  return 5 * outside_s.size() >= exact.by_window_s.size() ? within_s - within * median(outside_s)
                                                          : 0;
}

/// Freeing waits for the GPU, which then idles until the host has got ahead again. The host would
/// have had the calls' whole time for that; or the steps without them show what is left.
void add_drained(SampledProcess& process, uint8_t kind, const Result& result) {
  std::vector<float> times_s;
  bool frees = false;
  double calls_s = 0, holding_s = 0;
  for (const KeptSample& sample : process.samples) {
    if (sample.waste != kind) continue;
    times_s.push_back(sample.time_s);
    frees = frees || sample.part == kFreeing;
    calls_s += sample.weight_s;
    holding_s += sample.thread == 0 ? sample.holding_s() : 0;
  }
  if (!frees) return;
  const double apart_s = (times_s.back() - times_s.front()) / times_s.size();
  const double from_s = times_s.front() - apart_s, to_s = times_s.back() + apart_s;
  const auto is_within = [&](const KeptSample& each) {
    return each.thread == 0 && each.time_s >= from_s && each.time_s <= to_s &&
           is_in_steps(each, process, result);
  };
  double rest_s = 0, other_waste_s = 0;
  for (const KeptSample& sample : process.samples) {
    if (is_within(sample) && sample.waste != kind)
      (sample.waste == 0 ? rest_s : other_waste_s) += sample.holding_s();
  }
  const double grown_s = grown_idle_s(process.source.gpu_idle, from_s, to_s) - other_waste_s;
  const double share = ratio(std::max(calls_s, grown_s) - holding_s, rest_s);
  double owed = 0;
  for (KeptSample& sample : process.samples) {
    if (!is_within(sample) || sample.waste != 0 || (owed += share) < 0.5) continue;
    owed -= 1;
    sample.waste = kind;
    sample.part = kDrained;
    sample.is_rest = true;
  }
}

void settle_memory(SampledProcess& process, uint8_t kind, const Result& result) {
  for (KeptSample& sample : process.samples) {
    if (sample.waste == kind && !is_in_steps(sample, process, result)) sample.waste = 0;
  }
  add_drained(process, kind, result);
}

/// Memory is allocated anew wherever it is next needed. The fault is where it was freed.
void explain_memory(const WasteCase& found, Finding& finding) {
  std::vector<Held> freeing = found.held;
  std::erase_if(freeing, [](const Held& each) { return each.sample.part != kFreeing; });
  finding.where = place_of(freeing.empty() ? found.held : freeing);
  finding.evidence = fmt::format("{}, while device memory is freed and allocated again{}",
                                 idle_text(found), busiest_call_text(found.result, finding));
  const bool empties = std::ranges::any_of(freeing, [](const Held& each) {
    return std::ranges::count(stack_of(each), "empty_cache", &SeenFrame::function) > 0;
  });
  finding.advice =
      empties ? "Take empty_cache() out of the loop. The job then keeps more memory reserved."
              : "Allocate once and use the memory again. If PyTorch frees it because it runs "
                "short, set "
                "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
}

// ---- Copies ----

/// A copy call also waits for the kernels before it, and for small ones that is all.
void settle_copies(SampledProcess& process, uint8_t kind, const Result& result) {
  double idle_s = 0;
  for (const KeptSample& sample : process.samples)
    idle_s += sample.waste == kind ? sample.holding_s() : 0;
  const bool counts =
      result.loop && result.loop->is_training && process.source.gpu_idle.pageable_s >= idle_s / 2;
  for (KeptSample& sample : process.samples) {
    if (sample.waste == kind && !(counts && is_in_steps(sample, process, result))) sample.waste = 0;
  }
}

void explain_copies(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = idle_text(found) + ", while data is copied from or to pageable memory";
  finding.advice =
      "Copy from pinned memory (pin_memory=True) with non_blocking=True, on a stream of its own, "
      "or "
      "keep the data on the GPU.";
}

// ---- The rest ----

void settle_rest(SampledProcess& process, uint8_t kind, const Result& result) {
  if (!result.loop || !result.loop->is_training) return;
  const auto counts = [&](const KeptSample& each) {
    return each.thread == 0 && is_in_steps(each, process, result);
  };
  // Code that holds the GPU up takes its page faults and system calls with it when it goes.
  const auto is_by_product = [](const KeptSample& each) {
    return each.state == SampleState::kernel && !each.in_call && each.flags != 0 &&
           each.is_wholly_idle;
  };
  double own_s = 0, wasted_s = 0;
  for (const KeptSample& sample : process.samples) {
    if (!counts(sample) || !sample.is_wholly_idle) continue;
    own_s += sample.waste == 0 ? sample.holding_s() : 0;
    wasted_s += sample.waste != 0 ? sample.holding_s() : 0;
  }
  for (KeptSample& sample : process.samples) {
    if (!counts(sample) || (sample.waste != 0 && !(is_by_product(sample) && own_s > wasted_s)))
      continue;
    sample.waste = kind;
    sample.is_rest = true;
  }
}

/// Weighted by the time for which the first thread stood in them while the GPU was busy.
std::vector<Held> syncs_in(const WasteCase& found) {
  std::vector<Held> syncs = samples_where(found, [&](const Held& each) {
    return each.sample.is_rest && mark_cuda_call(stack_of(each)) >= kCopying;
  });
  for (Held& each : syncs)
    each.sample.weight_s -= std::min<float>(each.sample.holding_s(), each.sample.weight_s);
  return syncs;
}

std::string launches_text(const WasteCase& found, const Finding& finding) {
  GpuSums kernels;
  for (const GpuUse& use : found.result.gpu.devices) {
    if (use.rank == finding.ranks.front() && use.step == finding.step) kernels.add(use.kernels);
  }
  const double in_step = ratio(kernels.count, found.result.loop->count);
  const std::string each = seconds_text(ratio(kernels.time_s, kernels.count));
  if (in_step < 2) return fmt::format("{} kernels of {} each", count_text(kernels.count), each);
  return fmt::format("about {} kernels in a step, of {} each", count_text(in_step), each);
}

void explain_rest(const WasteCase& found, Finding& finding) {
  std::vector<Held> apart = found.held;
  std::erase_if(apart, [](const Held& each) { return !each.sample.is_wholly_idle; });
  const std::vector<Held> syncs = syncs_in(found);
  const double idle_s = weight_of(found.held);
  if (weight_of(syncs) >= idle_s * 3 / 4) {
    finding.lost_s = std::min(idle_s, weight_of(syncs));
    finding.where = place_of(syncs);
    finding.evidence = fmt::format(
        "{}, because the host waits {} for it here, and so cannot prepare the next work meanwhile",
        idle_text(found), seconds_text(weight_of(syncs)));
    finding.advice =
        "Keep results on the GPU and read them seldom: no .item(), .cpu(), print or "
        "synchronize in each step, and copy with non_blocking=True.";
  } else if (weight_of(apart) >= idle_s / 2) {
    finding.lost_s = weight_of(apart);
    finding.where = place_of(apart);
    finding.evidence = fmt::format("the GPU has nothing to do for {} while this code runs",
                                   seconds_text(finding.lost_s));
    finding.advice = "Move this code to the loader's workers or to the GPU, or run it less often.";
  } else {
    finding.where = place_of(found.held);
    finding.evidence =
        fmt::format("{}, because the host cannot launch kernels as fast as they run: {}",
                    idle_text(found), launches_text(found, finding));
    finding.advice =
        "Launch fewer and larger kernels: larger batches, a fused optimizer, or CUDA "
        "graphs, as with torch.compile(mode=\"reduce-overhead\").";
  }
}

}  // namespace

extern const WasteKind kGpuMemoryWaste = {
    {.name = kGpuIdle, .settle = settle_memory, .explain = explain_memory},
    mark_cuda_call,
    memory_part};

extern const WasteKind kGpuCopyWaste = {
    {.name = kGpuIdle, .settle = settle_copies, .explain = explain_copies},
    mark_cuda_call,
    [](const Sight& sight) -> uint8_t { return cuda_call_of(sight) == kCopying ? 1 : 0; }};

extern const WasteKind kGpuRestWaste = {
    {.name = kGpuIdle, .least_share = 0.1, .settle = settle_rest, .explain = explain_rest},
    nullptr,
    [](const Sight&) -> uint8_t { return 0; }};

}  // namespace lagline::analysis

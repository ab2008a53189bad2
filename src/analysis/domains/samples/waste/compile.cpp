// torch.compile, Triton, XLA or the driver makes code, once or again and again.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// A cache on disk spares the making of code, and not the tracing before it.
enum CompilePart : uint8_t { kTracing = 1, kMaking, kFromCache };

uint8_t compile_stage(const SeenFrame& frame) {
  const std::string_view name = frame.function;
  if (!frame.is_python()) {
    return contains_any(frame.module,
                        {"libnvrtc", "libnvJitLink", "libnvidia-ptxjit", "libnvidia-nvvm"})
               ? kMaking
               : 0;
  }
  if (!is_python_library(frame.file)) return 0;
  if (contains_any(name, {"_cache_read", "load_with_key", "_lookup_graph", "try_load"}))
    return kFromCache;
  const bool makes =
      contains_any(frame.file, {"jax/_src/compiler.py", "torch/_inductor/compile_fx",
                                "torch/_inductor/async_compile", "triton/compiler/compiler.py",
                                "numba/core/compiler", "cupy/cuda/compiler"}) &&
      !name.ends_with("wrapper") && !contains_any(name, {"CompiledKernel", "run", "<lambda>"});
  const bool tunes = contains_any(frame.file, {"triton"}) &&
                     contains_any(name, {"._bench", "autotune_to_one_config", "precompile"});
  if (makes || tunes) return kMaking;
  return contains_any(frame.file,
                      {"torch/_dynamo/convert_frame", "jax/_src/interpreters/partial_eval",
                       "jax/_src/interpreters/mlir"})
             ? kTracing
             : 0;
}

uint8_t mark_compile(SeenStack stack) {
  uint8_t stage = 0;
  for (const SeenFrame& frame : stack) stage = std::max(stage, compile_stage(frame));
  return stage;
}

/// The program's line that called into the compiler.
std::string compiling_line(const Held& held) {
  std::string line;
  const std::vector<SeenFrame> stack = stack_of(held);
  for (const SeenFrame& frame : stack) {
    if (compile_stage(frame) != 0) break;
    if (frame.is_python() && !is_python_library(frame.file))
      line = fmt::format("{}:{}:{}", frame.file, frame.function, frame.line);
  }
  return line;
}

struct Compilations {
  /// How often a line compiled again, on the rank that did so most.
  size_t repeats = 0;
  std::vector<Held> repeated;
  /// Without one compilation for each line, which has to stay.
  double needless_s = 0;
};

/// One is over once it has made code, and its thread goes on with other work or traces anew.
Compilations repeats_in(const WasteCase& found) {
  // A graph that breaks, or has a backward pass, is compiled in a few parts.
  constexpr size_t kMostParts = 3;
  struct Line {
    std::vector<float> times_s;
    /// Of the latest.
    bool has_made = false;
    const KeptSample* last = nullptr;
    std::vector<Held> later;
  };
  const auto went_on = [](const Held& each, const KeptSample& last) {
    const std::vector<KeptSample>& all = each.process->samples;
    return std::any_of(std::ranges::upper_bound(all, last.time_s, {}, &KeptSample::time_s),
                       std::ranges::upper_bound(all, each.sample.time_s, {}, &KeptSample::time_s),
                       [&](const KeptSample& between) {
                         return between.thread == last.thread &&
                                (between.flags & SampleFlag::kImporting) == 0 &&
                                (between.waste != last.waste || between.part == kTracing);
                       });
  };
  std::vector<Held> held = found.held;
  std::ranges::stable_sort(held, {}, [](const Held& each) { return each.sample.time_s; });
  std::map<std::pair<const SampledProcess*, std::string>, Line> lines;
  for (const Held& each : held) {
    Line& line = lines[{each.process, compiling_line(each)}];
    if (line.last == nullptr || (line.has_made && went_on(each, *line.last))) {
      line.times_s.push_back(0);
      line.has_made = false;
    }
    line.last = &each.sample;
    line.has_made = line.has_made || each.sample.part != kTracing;
    line.times_s.back() += each.sample.weight_s;
    if (line.times_s.size() > 1) line.later.push_back(each);
  }
  Compilations all;
  const std::optional<Loop>& loop = found.result.loop;
  for (const auto& [key, line] : lines) {
    const auto is_in_steps = [&](const Held& each) {
      return loop && each.sample.time_s > loop->start_s;
    };
    if (key.second.empty() ||
        (line.times_s.size() <= kMostParts && std::ranges::none_of(line.later, is_in_steps)))
      continue;
    all.repeats = std::max(all.repeats, line.times_s.size() - 1);
    all.needless_s +=
        weight_of(line.later) - std::max(0.0, median(line.times_s) - line.times_s.front());
    all.repeated.insert(all.repeated.end(), line.later.begin(), line.later.end());
  }
  return all;
}

bool passes_through(std::span<const Held> held, std::string_view package) {
  return std::ranges::any_of(held, [&](const Held& each) {
    return std::ranges::any_of(
        stack_of(each), [&](const SeenFrame& frame) { return package_of(frame.file) == package; });
  });
}

void explain_compile(const WasteCase& found, Finding& finding) {
  const Compilations all = repeats_in(found);
  const bool is_jax = passes_through(found.held, "jax");
  const bool is_torch = !is_jax && passes_through(found.held, "torch");
  if (all.needless_s >= weight_of(found.held) / 3) {
    finding.lost_s = all.needless_s;
    finding.where = place_of(all.repeated);
    finding.evidence =
        fmt::format("compiling takes {}, and repeats: this line compiles about {} times more",
                    amount_text(found), count_text(all.repeats));
    finding.advice = fmt::format(
        "Pad the inputs to a few fixed shapes, pass numbers that change as arrays, and make the "
        "compiled function once, outside the loop.{}",
        is_jax     ? " JAX_EXPLAIN_CACHE_MISSES=1 tells what changes."
        : is_torch ? " TORCH_LOGS=recompiles tells what changes."
                   : "");
    return;
  }
  finding.lost_s *= found.share_of(kMaking);
  finding.where = place_of(found.held);
  finding.evidence = fmt::format("compiling takes {}, and does not repeat", amount_text(found));
  finding.advice = fmt::format(
      "Keep the compiler's cache between runs{}. That spares the making of code, and not the "
      "tracing.",
      is_jax     ? " (JAX_COMPILATION_CACHE_DIR)"
      : is_torch ? " (TORCHINDUCTOR_CACHE_DIR, TRITON_CACHE_DIR)"
                 : "");
}

}  // namespace

extern const WasteKind kCompileWaste = {{.name = "compile",
                                         .least_share = 0.1,
                                         .least_s = 0.5,
                                         .spans_set_up = true,
                                         .cause = Cause::compile,
                                         .explain = explain_compile},
                                        mark_compile,
                                        [](const Sight& sight) { return sight.marks; }};

}  // namespace lagline::analysis

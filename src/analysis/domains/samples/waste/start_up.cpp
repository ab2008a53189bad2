// Importing, loading libraries and starting MPI or CUDA, where that is much of the run.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

enum StartUpPart : uint8_t { kImports = 1, kLinking, kLibraryStart, kUnloading };

uint8_t mark_start_up(SeenStack stack) {
  const auto is_ending = [](const SeenFrame& frame) {
    return frame.function.starts_with("Py_Finalize") ||
           (frame.is_libc() && contains_any(frame.function, {"run_exit_handlers"})) ||
           (frame.is_libc() && frame.function == "exit");
  };
  if (std::ranges::any_of(stack, is_ending) && std::ranges::none_of(stack, &SeenFrame::is_python))
    return kUnloading;
  // The loader also serves thread-local variables, all through the run.
  const auto is_loading = [](const SeenFrame& frame) {
    return frame.module.starts_with("ld-") && !contains_any(frame.function, {"tls", "fini"});
  };
  const auto first = std::ranges::find_if(stack, is_loading);
  const bool loads =
      first != stack.end() && std::none_of(stack.begin(), first, [](const SeenFrame& frame) {
        return frame.module.starts_with("ld-");
      });
  return loads ? kLinking : 0;
}

uint8_t start_up_part(const Sight& sight) {
  if (sight.call != nullptr && sight.call->role == Role::setup) {
    return contains_any(sight.call->text, {"Init", "_init", "Create", "Retain"}) ? kLibraryStart
                                                                                 : 0;
  }
  if (sight.has(SampleFlag::kImporting)) return kImports;
  return sight.is_on_core() && sight.is_programs() ? sight.marks : 0;
}

void settle_start_up(SampledProcess& process, uint8_t kind, const Result& result) {
  // No setting makes MPI or CUDA start much quicker than this.
  constexpr double kUsualLibraryStartS = 5;
  double imports_s = 0, unloading_s = 0, library_s = 0, late_s = 0, late_imports_s = 0;
  for (const KeptSample& sample : process.samples) {
    const uint8_t part = sample.waste == kind ? sample.part : 0;
    imports_s += part == kImports ? sample.weight_s : 0;
    unloading_s += part == kUnloading ? sample.weight_s : 0;
    library_s += part == kLibraryStart ? sample.weight_s : 0;
    if (sample.time_s < 0.9 * result.wall_s || sample.thread != 0) continue;
    late_s += sample.weight_s;
    late_imports_s += part == kImports ? sample.weight_s : 0;
  }
  // A module that does the program's work as it is imported.
  const bool works_in_import =
      late_imports_s > late_s / 2 && process.samples.front().time_s < 0.1 * result.wall_s;
  for (KeptSample& sample : process.samples) {
    const bool is_none = (sample.part == kLibraryStart && library_s < kUsualLibraryStartS) ||
                         (sample.part == kImports && works_in_import) ||
                         (sample.part == kUnloading && unloading_s > imports_s);
    if (sample.waste == kind && is_none) sample.waste = 0;
  }
}

std::string start_up_name(const Held& held) {
  if (held.sample.part == kUnloading) return "unloading it all at the end";
  if (held.sample.part == kLinking) return "loading libraries";
  if (held.sample.part == kLibraryStart) return held.process->source.calls[held.sample.call].name;
  bool is_imported = false;
  for (const SeenFrame& frame : stack_of(held)) {
    if (is_imported && frame.function == "<module>") {
      std::filesystem::path path = frame.file;
      if (path.stem() == "__init__") path = path.parent_path();
      return "import " + path.stem().string();
    }
    is_imported = is_imported || frame.file.starts_with("<frozen importlib");
  }
  return "other imports";
}

void explain_start_up(const WasteCase& found, Finding& finding) {
  constexpr size_t kMostParts = 3;
  std::vector<std::string> parts;
  for (const auto& [name, time_s] : sum_by(found.held, start_up_name)) {
    if (parts.size() < kMostParts && time_s >= finding.lost_s / 10)
      parts.push_back(fmt::format("{} {}", name, seconds_text(time_s)));
  }
  std::vector<Held> early = found.held;
  std::erase_if(early, [](const Held& each) { return each.sample.part == kUnloading; });
  finding.where = place_of(early);
  if (early.size() < found.held.size() && !early.empty() && found.family.size() == 1) {
    const auto [first, last] =
        std::ranges::minmax(early, {}, [](const Held& each) { return each.sample.time_s; });
    std::tie(finding.start_s, finding.end_s) = std::pair(first.sample.time_s, last.sample.time_s);
  }
  finding.evidence = "getting ready takes " + amount_text(found);
  if (!parts.empty()) finding.evidence += fmt::format(": {}", fmt::join(parts, ", "));
  finding.advice =
      found.share_of(kImports) + found.share_of(kUnloading) >= 0.5
          ? "Import a module only where it is needed, keep work out of its top level, or do more "
            "work in each process. `python -X importtime` lists them all."
          : "Do more work in each launch, and keep the program and its libraries on a local disk.";
}

}  // namespace

extern const WasteKind kStartUpWaste = {{.name = "start-up",
                                         .least_share = 0.25,
                                         .least_s = 1,
                                         .settle = settle_start_up,
                                         .explain = explain_start_up},
                                        mark_start_up,
                                        start_up_part};

}  // namespace lagline::analysis

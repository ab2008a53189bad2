// Importing, loading libraries and starting MPI, CUDA or PyTorch's ranks, where that is much of the
// run.
#include <set>

#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

enum StartUpPart : uint8_t { kImports = 1, kLinking, kLibraryStart, kUnloading, kMeeting };

uint8_t mark_start_up(SeenStack stack) {
  const auto is_ending = [](const SeenFrame& frame) {
    return frame.function.starts_with("Py_Finalize") ||
           (frame.is_libc() && contains_any(frame.function, {"run_exit_handlers"})) ||
           (frame.is_libc() && frame.function == "exit");
  };
  if (std::ranges::any_of(stack, is_ending) && std::ranges::none_of(stack, &SeenFrame::is_python))
    return kUnloading;
  const auto is_meeting = [](const SeenFrame& frame) {
    return frame.function == "init_process_group" && is_python_library(frame.file);
  };
  if (std::ranges::any_of(stack, is_meeting)) return kMeeting;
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
  if (sight.marks == kMeeting) return kMeeting;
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

/// The modules that are being imported, outermost first.
std::vector<std::string_view> imported_files(const Held& held) {
  std::vector<std::string_view> files;
  bool is_imported = false;
  for (const SeenFrame& frame : stack_of(held)) {
    if (is_imported && frame.function == "<module>") files.push_back(frame.file);
    is_imported = is_imported || frame.file.starts_with("<frozen importlib");
  }
  return files;
}

std::string start_up_name(const Held& held) {
  if (held.sample.part == kUnloading) return "unloading it all at the end";
  if (held.sample.part == kMeeting) return "init_process_group";
  if (held.sample.part == kLinking) return "loading libraries";
  if (held.sample.part == kLibraryStart) return held.process->source.calls[held.sample.call].name;
  const std::vector<std::string_view> files = imported_files(held);
  if (files.empty()) return "other imports";
  if (!package_of(files[0]).empty()) return fmt::format("import {}", package_of(files[0]));
  std::filesystem::path path = files[0];
  return "import " + (path.stem() == "__init__" ? path.parent_path() : path).stem().string();
}

/// The installed packages that any sample outside an import lies in.
std::set<std::string_view> used_packages(const WasteCase& found) {
  std::set<std::string_view> used;
  for (const SampledProcess& process : found.family) {
    used.insert(process.source.native_packages.begin(), process.source.native_packages.end());
    std::set<uint32_t> stacks;
    for (const KeptSample& sample : process.samples) {
      if ((sample.flags & SampleFlag::kImporting) != 0 || !stacks.insert(sample.node).second)
        continue;
      const std::vector<SeenFrame> stack = stack_of({&process, sample});
      // What a package does as the interpreter ends is no use of it.
      const bool is_asked = std::ranges::any_of(stack, [](const SeenFrame& frame) {
        return frame.is_python() && !is_python_library(frame.file);
      });
      for (const SeenFrame& frame : is_asked ? stack : std::vector<SeenFrame>()) {
        used.insert(package_of(frame.file));
        // A system's packages keep their libraries elsewhere, as libtorch_cpu.so.
        const std::string_view library =
            frame.module.substr(frame.module.starts_with("lib") ? 3 : 0);
        if (!frame.is_python()) used.insert(library.substr(0, library.find_first_of("_.-")));
      }
    }
  }
  used.erase("");
  return used;
}

/// What could go: the import of packages that are never used, the work that the program's own
/// modules do as they are imported, and all of it in processes that follow one another.
std::vector<Held> needless_of(const WasteCase& found, std::span<const Held> early) {
  const std::set<std::string_view> used = used_packages(found);
  double first_end_s = INFINITY;
  for (const Held& each : early) first_end_s = std::min(first_end_s, each.process->source.end_s);
  std::vector<Held> needless;
  std::ranges::copy_if(early, std::back_inserter(needless), [&](const Held& each) {
    if (each.sample.part == kLibraryStart || each.process->source.start_s >= first_end_s - 0.05)
      return true;
    const std::vector<std::string_view> files = imported_files(each);
    const auto is_used = [&](std::string_view file) { return used.contains(package_of(file)); };
    const auto is_installed = [](std::string_view file) { return !package_of(file).empty(); };
    return !files.empty() && std::ranges::none_of(files, is_used) &&
           (std::ranges::any_of(files, is_installed) || !is_python_library(files.back()));
  });
  return needless;
}

std::string largest_parts_text(std::span<const Held> held) {
  constexpr size_t kMostParts = 3;
  std::vector<std::string> parts;
  for (const auto& [name, time_s] : sum_by(held, start_up_name)) {
    if (parts.size() < kMostParts && time_s >= weight_of(held) / 10)
      parts.push_back(fmt::format("{} {}", name, seconds_text(time_s)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void explain_start_up(const WasteCase& found, Finding& finding) {
  std::vector<Held> early = found.held;
  std::erase_if(early, [](const Held& each) { return each.sample.part == kUnloading; });
  const std::vector<Held> needless = needless_of(found, early);
  finding.lost_s *= ratio(weight_of(needless), weight_of(early));
  finding.evidence =
      fmt::format("start-up takes {}: {}", amount_text(found), largest_parts_text(found.held));
  if (needless.empty()) return;
  finding.where = place_of(needless);
  const auto [first, last] =
      std::ranges::minmax(needless, {}, [](const Held& each) { return each.sample.time_s; });
  std::tie(finding.start_s, finding.end_s) = std::pair(first.sample.time_s, last.sample.time_s);
  if (found.share_of(kLibraryStart) >= 0.5) {
    finding.advice = "Do more work in each launch, and keep the libraries on a local disk.";
  } else if (last.process->source.start_s >= first.process->source.end_s - 0.05) {
    finding.advice = "Do the work in one process, in place of starting one for each piece.";
  } else {
    finding.advice = fmt::format(
        "Of that, the run seems not to need: {}. Import a package only where it is used, and keep "
        "work out of a module's top level.",
        largest_parts_text(needless));
  }
}

}  // namespace

extern const WasteKind kStartUpWaste = {{.name = "start-up",
                                         .least_share = 0.2,
                                         .least_s = 0.75,
                                         .is_start_up = true,
                                         .spans_set_up = true,
                                         .settle = settle_start_up,
                                         .explain = explain_start_up},
                                        mark_start_up,
                                        start_up_part};

}  // namespace lagline::analysis

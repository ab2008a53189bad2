#include "analysis/domains/samples/frames.h"

#include <algorithm>

namespace lagline::analysis {
namespace {

using format::starts_with_any;

bool is_runtime_module(std::string_view module) {
  return is_c_library(module) || is_thread_runtime(module) ||
         starts_with_any(module, {"libm.", "libm-", "libmvec", "libstdc++", "libc++", "libgfortran",
                                  "libgcc_s", "liblagline"});
}

/// Those that nearly every scientific program calls, and that its users do not change.
bool is_stock_library(std::string_view module) {
  return starts_with_any(module,
                         {"libblas",   "libopenblas",  "libscipy_openblas", "libblis", "libmkl",
                          "liblapack", "libscalapack", "libfftw",           "libmpi",  "libopen-",
                          "libpmix",   "libucp.",      "libuct.",           "libucs.", "libfabric",
                          "mca_",      "libhdf5",      "libnetcdf",         "libz.",   "libcuda",
                          "libcublas", "libcufft",     "libcupti",          "libnccl"});
}

/// A kernel's label says more than the template that runs it.
bool is_runtime_template(std::string_view function, std::string_view file) {
  return starts_with_any(function, {"std::", "__gnu_cxx::", "tbb::"}) ||
         function.find("Kokkos::") < function.find_first_of("(<") ||
         file.find("/c++/") != file.npos || file.find("/bits/") != file.npos ||
         file.ends_with("intrin.h") || file.ends_with("lagline/regions.h");
}

}  // namespace

std::vector<Frame> frames_of_spot(const ProcessContext& process, uint32_t id) {
  const format::Spot& spot = process.catalog().spots[id];
  if (!spot.name.empty()) {
    return {
        {std::string(spot.name), std::string(spot.file), spot.line, std::string(kPythonModule)}};
  }
  const std::string_view path = process.catalog().modules[spot.frame.module].path;
  const Frame bare{.module = std::string(path.substr(path.rfind('/') + 1)),
                   .offset = spot.function};
  const std::span<const format::Location> locations = process.locate(spot.frame);
  std::vector<Frame> frames;
  for (size_t i = locations.size(); i-- > 0;) {
    const format::Location& at = locations[i];
    if (!frames.empty() && at.function.empty()) continue;
    frames.push_back({at.function, at.file, at.line, bare.module, bare.offset});
  }
  if (frames.empty()) frames.push_back(bare);
  if (frames[0].function.empty()) {
    frames[0].function = bare.module.empty()  ? "(code in no file)"
                         : spot.function == 0 ? bare.module
                                              : bare.name();
  }
  return frames;
}

Frame owner_of_spot(const ProcessContext& process, uint32_t spot) {
  std::vector<Frame> frames = frames_of_spot(process, spot);
  // The compiler folds much of a small program into its main function.
  const bool is_folded =
      frames.size() > 1 && frames[0].function == "main" && !frames[1].file.starts_with("/usr/");
  return std::move(frames[is_folded ? 1 : 0]);
}

std::tuple<std::string, std::string, std::string> function_identity(const Frame& frame) {
  return {frame.module, frame.function, frame.module == kPythonModule ? frame.file : ""};
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return text.find(part) != text.npos; });
}

std::string_view package_of(std::string_view path) {
  constexpr std::string_view kInstalled = "-packages/";
  const size_t at = path.rfind(kInstalled);
  if (at == path.npos) return {};
  path.remove_prefix(at + kInstalled.size());
  return path.substr(0, path.find_first_of("/."));
}

bool is_loader_file(std::string_view file) { return contains_any(file, {"torch/utils/data/"}); }

bool is_whole_path(const std::vector<Frame>& path) {
  const size_t size = path.size();
  // A thread begins with two frames of the C library's.
  return size > 0 &&
         (path.back().function == "main" ||
          (size > 2 && is_c_library(path[size - 1].module) && is_c_library(path[size - 2].module)));
}

bool has_name(std::string_view function, std::string_view module) {
  return !module.empty() && (!function.starts_with(module) ||
                             (function != module && function.substr(module.size(), 3) != "+0x"));
}

Relevance relevance_of(const CallTree& tree, const CallTree::Entry& entry) {
  const std::string_view function = tree.text(entry.function);
  const std::string_view file = tree.text(entry.file);
  const std::string_view module = tree.text(entry.module);
  if (entry.kind == FrameKind::interpreted) {
    return is_python_library(file) ? Relevance::python_library : Relevance::python;
  }
  if (entry.kind == FrameKind::call || module.empty() || is_runtime_module(module) ||
      is_stock_library(module) || is_runtime_template(function, file)) {
    return Relevance::system;
  }
  // A Fortran program often has the name of its file.
  return has_name(function, module) || !file.empty() ? Relevance::named : Relevance::nameless;
}

Relevance ActingFrames::relevance_at(uint32_t node) const {
  std::optional<Relevance>& known = relevances_[tree_.nodes()[node].entry];
  if (!known) known = relevance_of(tree_, tree_.entry_at(node));
  return *known;
}

std::vector<uint32_t> ActingFrames::of(uint32_t node) const {
  std::vector<uint32_t> acting;
  Relevance highest = Relevance::nameless;
  for (; node != 0; node = tree_.nodes()[node].parent) {
    // What an intercepted function calls is its library's business.
    if (tree_.entry_at(node).kind == FrameKind::call && highest <= Relevance::named) {
      acting.clear();
      highest = Relevance::nameless;
    }
    const Relevance relevance = relevance_at(node);
    if (relevance > highest) acting.clear();
    highest = std::max(highest, relevance);
    if (relevance == highest) acting.push_back(node);
  }
  return acting;
}

}  // namespace lagline::analysis

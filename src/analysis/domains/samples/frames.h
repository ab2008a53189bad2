// What a sampled frame is called, and whose code it is.
#pragma once

#include "analysis/model/call_tree.h"
#include "analysis/reduce/extension.h"
#include "format/module_kinds.h"
#include "format/python_files.h"

namespace lagline::analysis {

/// `Frame::module` of interpreted code.
inline constexpr std::string_view kPythonModule = "python";

inline constexpr std::string_view kOwnModule = "liblagline.so";
/// What each worker of a PyTorch DataLoader runs.
inline constexpr std::string_view kLoaderWorkerLoop = "_worker_loop";

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

/// The functions at a spot, outermost first: those after the first are inlined into it. Each has a
/// name, if need be module+offset.
std::vector<Frame> frames_of_spot(const ProcessContext& process, uint32_t spot);

/// The one of those to which the spot's own time is given.
Frame owner_of_spot(const ProcessContext& process, uint32_t spot);

/// The key of `SampleProfile::index`.
std::tuple<std::string, std::string, std::string> function_identity(const Frame& frame);

using format::is_python_library;
/// The installed package that a file belongs to, or nothing.
std::string_view package_of(std::string_view path);
bool is_loader_file(std::string_view file);
using format::is_c_library;
using format::is_thread_runtime;

/// Whether a site's path reaches the start of its thread. The recorder keeps only a few frames.
bool is_whole_path(const std::vector<Frame>& path);

bool has_name(std::string_view function, std::string_view module);

/// How likely a user is to act on a frame. Of a stack, only those of its highest rank matter.
enum class Relevance : uint8_t {
  /// A runtime's, a stock library's, a standard header's, or no code at all.
  system,
  nameless,
  named,
  /// Python's standard library, or an installed package.
  python_library,
  python,
};
Relevance relevance_of(const CallTree& tree, const CallTree::Entry& entry);

/// The nodes of a stack that a user would act on, innermost first.
class ActingFrames {
 public:
  explicit ActingFrames(const CallTree& tree) : tree_(tree), relevances_(tree.entry_count()) {}

  std::vector<uint32_t> of(uint32_t node) const;
  Relevance relevance_at(uint32_t node) const;

 private:
  const CallTree& tree_;
  /// By entry, as far as they were asked for.
  mutable std::vector<std::optional<Relevance>> relevances_;
};

}  // namespace lagline::analysis

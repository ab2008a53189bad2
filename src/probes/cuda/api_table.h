// The CUDA functions that the probe asks CUPTI to tell it of.
#pragma once

#include "probes/cuda/callers.h"
#include "probes/cuda/probe.h"

namespace lagline::cuda {

enum class ApiKind : uint8_t {
  plain,
  /// Asks whether the GPU has finished.
  query,
  begin_capture,
  end_capture,
  /// The driver's, which make a graph ready to launch, or change one that is.
  instantiate,
  update_graph,
  unload,
  // These give the GPU work.
  submit,
  graph_launch,
  /// The driver's, with a LaunchShape after its first parameter or behind it.
  launch,
  launch_with_config,
};

struct ApiFunction {
  /// Null if the function is not watched.
  const recorder::Name* name;
  ApiKind kind;
  /// Which of its parameters, taken as 8-byte words, is a size in bytes; 0 if none is.
  uint8_t bytes_word;
  /// A null stream means the thread's own.
  bool per_thread_stream;
  /// It returns only once the GPU has done some work.
  bool waits;
  bool copies;
  /// It copies or sets memory, which is timed even while kernels are only counted.
  bool transfers;
  bool exists;
  CallerShapes callers;

  bool builds_graph() const {
    return kind >= ApiKind::end_capture && kind <= ApiKind::update_graph;
  }
  bool submits() const { return kind >= ApiKind::submit; }
  bool launches() const { return kind >= ApiKind::launch; }
};

inline bool is_api(nvidia::CallbackDomain domain) {
  return domain == nvidia::kDriverApi || domain == nvidia::kRuntimeApi;
}

/// Asks CUPTI for the names of its callbacks, whose numbers are not relied on.
bool build_api_table();
/// Null if the function is not watched.
ApiFunction* find_api_function(nvidia::CallbackDomain domain, uint32_t id);
/// Whether CUPTI knows such a function, watched or not.
bool is_api_function(nvidia::CallbackDomain domain, uint32_t id);
void enable_api_callbacks(nvidia::Cupti::Subscriber subscriber, bool on);

}  // namespace lagline::cuda

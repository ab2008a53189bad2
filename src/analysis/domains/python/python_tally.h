// Sums what one process's samples say of Python: the GIL, the collector, imports, and the lines
// from which intercepted calls were made.
#pragma once

#include "analysis/domains/samples/frames.h"
#include "analysis/model/python_profile.h"
#include "analysis/model/sample_profile.h"

namespace lagline::analysis {

class PythonTally {
 public:
  /// Both must outlive it.
  PythonTally(const ProcessContext& process, const CallTree& tree);

  /// `site` is the catalog's.
  void count(const KeptSample& sample, uint32_t site);
  /// Before the tree is pruned.
  PythonProfile finish() const;

 private:
  struct Amount {
    double time_s = 0;
    uint64_t samples = 0;
  };
  /// By site, and the node of the innermost Python frame.
  using Amounts = std::map<std::pair<uint32_t, uint32_t>, Amount>;
  struct ThreadSums {
    PythonThread sums;
    KeptSample last;
    uint32_t last_site = 0;
  };

  std::vector<PythonCall> list(const Amounts& amounts, const ActingFrames& acting) const;
  Where place_of(const ThreadSums& thread, const ActingFrames& acting) const;

  const ProcessContext& process_;
  const CallTree& tree_;
  bool has_python_;
  std::map<uint32_t, ThreadSums> threads_;
  Amounts calls_;
  Amounts gaps_;
};

}  // namespace lagline::analysis

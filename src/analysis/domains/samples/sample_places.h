// Call paths tell only between which calls time was lost. Samples tell in which function.
#pragma once

#include <span>

#include "analysis/model/sample_profile.h"
#include "analysis/model/variance.h"

namespace lagline::analysis {

/// One process's samples between calls, by time bin.
struct SampleHistory {
  static constexpr uint16_t kOtherFunction = UINT16_MAX;
  struct Row {
    uint16_t bin;
    uint16_t thread;
    uint16_t function;
    uint16_t samples;
  };

  double bin_s = 0;
  std::vector<Row> rows;

  void add(double time_s, uint32_t thread, uint16_t function);
  /// Numbers the functions as they stand in `kept`.
  void keep_functions(std::span<const uint16_t> kept);
};

/// Points `where` at the function that grew or, if none did, at the one that mostly ran. It stays
/// as it is where the samples do not show either.
void place_by_samples(Incident& incident, const SampleHistory& history,
                      std::span<const HotFunction> functions);
/// The same for steady imbalance, with the function in which the busiest rank exceeds the others.
void place_by_samples(Finding& finding, const SampleProfile& profile, size_t ranks);

}  // namespace lagline::analysis

// What the kinds of waste share for telling of it.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/domains/samples/waste/kinds.h"
#include "format/sample_records.h"

namespace lagline::analysis {

using SampleFlag = format::HitDetail;

/// The innermost function of the program's own that holds half of these samples, at its line that
/// holds most. Empty if they have no stacks.
Where place_of(std::span<const Held> held);

SeenFrame frame_at(const CallTree& tree, uint32_t node);
std::vector<SeenFrame> stack_of(const Held& held);

/// Sums the samples by a name, the largest first. Those with an empty name are left out.
std::vector<std::pair<std::string, double>> sum_by(
    std::span<const Held> held, const std::function<std::string(const Held&)>& name_of);

/// The function of the C library's that the program called, or nothing.
std::string library_call(const Held& held);

/// The samples of the case's family that pass a test.
std::vector<Held> samples_where(const WasteCase& found,
                                const std::function<bool(const Held&)>& test);

/// Those of them that were taken close to one of the case's own, on another thread.
std::vector<Held> meanwhile(const WasteCase& found, std::vector<Held> others);

bool sees_openmp_waits(const Result& result);

/// "1.4 s, 35% of the run"
std::string amount_text(const WasteCase& found);

}  // namespace lagline::analysis

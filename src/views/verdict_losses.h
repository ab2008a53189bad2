// The first screen's list: incidents and findings as one, by what putting each right gains.
#pragma once

#include "analysis/model/result.h"
#include "views/base/text_writer.h"

namespace lagline::views {

struct RankedLoss {
  /// Its gain, when, who, why and where.
  Row row;
  /// One of these is its index in the result's list.
  std::optional<size_t> incident;
  std::optional<size_t> finding;
};

std::vector<Column> loss_columns();
std::vector<RankedLoss> ranked_losses(const analysis::Result& result, bool lone, bool brief);
/// `lone`: the run is one process without MPI, which has threads and no ranks to speak of.
void write_losses(const analysis::Result& result, TextWriter& out, bool lone, bool brief);

}  // namespace lagline::views

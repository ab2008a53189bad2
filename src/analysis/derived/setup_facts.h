// How a run was made, as named facts that can be shown and compared.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

struct SetupFact {
  /// A `name` only tells runs apart.
  enum Kind { name_of_run, resource, variable, library };

  Kind kind = resource;
  std::string name;
  std::string value;
};

/// What is not known is left out.
std::vector<SetupFact> setup_facts(const Result& result);

struct SetupDifference {
  std::string name;
  /// Empty where a variable is not set, or a library not used.
  std::string before;
  std::string after;
};

/// Only where both runs know the fact.
std::vector<SetupDifference> setup_differences(const Result& before, const Result& after);

}  // namespace lagline::analysis

#pragma once

#include <set>
#include <string_view>

namespace lagline::analysis {

using Cpus = std::set<int>;

/// Reads a list such as "0-3,8".
Cpus cpus_in(std::string_view list);

}  // namespace lagline::analysis

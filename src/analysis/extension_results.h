// What the extensions add to a result: one member for each.
#pragma once

namespace lagline::analysis {

struct ExtensionResults {};

}  // namespace lagline::analysis

// Runs a command once for all ranks of a launch, with the others helping over MPI.
#pragma once

#include <functional>
#include <string>

#include "analysis/analyse.h"

namespace lagline::cli {

/// Calls `work` on the rank that is to do it, with the options that it must analyse with. Outside a
/// launch that is this process. `command` stands for all that was asked: ranks share only equal
/// work.
void share_work(const std::string& command,
                const std::function<void(const analysis::Options&)>& work);

}  // namespace lagline::cli

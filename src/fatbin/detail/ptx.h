// Reads just enough of PTX to name its target and its kernels.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "fatbin/image.h"
#include "fatbin/kernel.h"

namespace lagline::fatbin::detail {

/// Nothing if `text` does not begin as PTX must.
std::optional<Arch> ptx_arch(std::string_view text);

std::vector<Kernel> ptx_kernels(std::string_view text);

}  // namespace lagline::fatbin::detail

// A kernel's demangled name can fill a screen.
#pragma once

#include <string>
#include <string_view>

namespace lagline::analysis {

/// Without its scopes and parameters. Of a template's arguments, the first that tells what it does
/// stays: "vectorized_elementwise_kernel<CUDAFunctor_add>".
std::string short_kernel_name(std::string_view name);

}  // namespace lagline::analysis

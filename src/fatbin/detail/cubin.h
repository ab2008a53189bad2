// Reads a cubin, the ELF file of machine code for one architecture.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fatbin/detail/elf_file.h"
#include "fatbin/image.h"
#include "fatbin/kernel.h"

namespace lagline::fatbin::detail {

/// For a cubin outside a container, which has no header to say so. Throws Damage.
Arch cubin_arch(const ElfFile& cubin);

/// Throws Damage.
std::vector<Kernel> cubin_kernels(std::string_view cubin);

/// The functions named in the first bytes of a cubin. Nothing if the names go on past `head`, or
/// are not where the toolkit puts them.
std::optional<std::vector<std::string>> cubin_head_symbols(std::string_view head);

}  // namespace lagline::fatbin::detail

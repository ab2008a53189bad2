#pragma once

#include "fatbin/detail/mapped_file.h"

namespace lagline::format {

using fatbin::detail::Extent;
using fatbin::detail::Links;
using fatbin::detail::MappedFile;

}  // namespace lagline::format

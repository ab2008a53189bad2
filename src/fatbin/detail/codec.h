// Undoes an image's compression. Every function throws Damage.
#pragma once

#include "fatbin/binary.h"

namespace lagline::fatbin::detail {

/// Refuses a size that the compressed bytes cannot hold, before anything is allocated for it.
void check_unpacked_size(const Image& image);

Code decode(const Image& image);

/// Only the first `bytes` of the image, or all of a shorter one.
Code decode_head(const Image& image, uint64_t bytes);

}  // namespace lagline::fatbin::detail

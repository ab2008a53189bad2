// Which function a sample lies in, whether or not it has a name.
#pragma once

#include "format/catalog.h"
#include "format/hash.h"

namespace lagline::analysis {

/// The same in every process that runs the same build. Code that the unwind tables do not cover
/// counts as one function for each module, and so does all code that lies in no file.
inline uint64_t function_key(const format::Catalog& catalog, uint32_t spot) {
  const format::Spot& found = catalog.spots[spot];
  return format::mix(format::hash_text(catalog.modules[found.frame.module].key), found.function);
}

}  // namespace lagline::analysis

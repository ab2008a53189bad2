#include "probes/mpi/datatypes.h"

namespace lagline::mpi {

std::atomic<uint64_t> known_types[2][1 << kTypeSlotBits];

uint64_t ask_type_bytes(Language language, Word handle) {
  const Word type = language == Language::c ? handle : to_c(library.pmpi.type_f2c, handle);
  int64_t bytes = 0;
  if (library.pmpi.type_size_x(type, &bytes) != kSuccess || bytes < 0) return 0;
  const bool predefined =
      library.predefined_types[0].contains(type) || library.predefined_types[1].contains(type);
  if (predefined && bytes >> kTypeSizeBits == 0) {
    known_types[static_cast<int>(language)][slot_of<kTypeSlotBits>(handle)].store(
        handle << kTypeSizeBits | bytes, std::memory_order_relaxed);
  }
  return bytes;
}

}  // namespace lagline::mpi

#include "probes/kokkos/labels.h"

namespace lagline::kokkos {
namespace {

constinit std::atomic<uint64_t> metadata_written = 0;

}  // namespace

constinit std::atomic<uint16_t> described[kDescribedSlots] = {};

void write_description(const Name& name, format::KokkosLabel label) {
  label.name = recorder::name_id(name);
  if (label.name != 0) recorder::emit(format::Stream::catalog, label);
}

void forget_descriptions() {
  for (std::atomic<uint16_t>& known : described) known.store(0, std::memory_order_relaxed);
}

void record_metadata(const char* key, const char* value) {
  constexpr uint64_t kMostMetadata = 1024;
  constexpr size_t kLongestKey = 256;
  if (key == nullptr || value == nullptr) return;
  const uint64_t earlier = metadata_written++;
  if (earlier < kMostMetadata) {
    recorder::emit(format::Stream::catalog,
                   format::KokkosMetadata{{key, strnlen(key, kLongestKey)}, value});
  } else if (earlier == kMostMetadata) {
    recorder::note("only the first 1,024 declarations of Kokkos metadata were kept");
  }
}

}  // namespace lagline::kokkos

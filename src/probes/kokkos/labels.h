// From Kokkos's labels to the recorder's names, and the records of what they stand for.
#pragma once

#include <atomic>
#include <cstring>

#include "format/kokkos_records.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {

using format::Domain;
using format::KokkosKind;
using format::Role;
using recorder::Name;

/// Interned names lie in one array that is shorter than this, so their addresses give each its own
/// entry. An entry has a bit for each way in which the name has been described.
inline constexpr size_t kDescribedSlots = 8192;
[[gnu::visibility("hidden")]] extern std::atomic<uint16_t> described[kDescribedSlots];

void write_description(const Name& name, format::KokkosLabel label);
/// For the child of a fork, which has a file of its own.
void forget_descriptions();

/// Records how `name` was used, unless that is known.
[[gnu::always_inline]] inline void describe(const Name& name, const format::KokkosLabel& label) {
  const auto bit = static_cast<uint16_t>((label.asynchronous ? 0x100 : 1) << int(label.kind));
  auto& known = described[reinterpret_cast<uintptr_t>(&name) / sizeof(Name) % kDescribedSlots];
  if ((known.load(std::memory_order_relaxed) & bit) == 0) [[unlikely]] {
    known |= bit;
    write_description(name, label);
  }
}

/// Labels are borrowed and their addresses get reused, so only their text tells them apart.
[[gnu::always_inline]] inline const Name& name_for(KokkosKind kind, const char* label,
                                                   bool asynchronous = false) {
  const Role role = kind <= KokkosKind::parallel_scan ? Role::kernel : Role::region;
  const Name& name = recorder::intern(Domain::kokkos, role,
                                      label != nullptr && *label != '\0' ? label : "(unnamed)");
  describe(name, {.kind = kind, .asynchronous = asynchronous});
  return name;
}

void record_metadata(const char* key, const char* value);

}  // namespace lagline::kokkos

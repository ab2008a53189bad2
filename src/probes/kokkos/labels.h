// From Kokkos's labels to the recorder's names, and the records of what they stand for.
#pragma once

#include <atomic>
#include <cstring>

#include "format/kokkos_records.h"
#include "recorder/regions.h"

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

/// True only the first time that `name` is used in this way.
[[gnu::always_inline]] inline bool is_new_use(const Name& name, KokkosKind kind,
                                              bool asynchronous = false) {
  const auto bit = static_cast<uint16_t>((asynchronous ? 0x100 : 1) << int(kind));
  auto& known = described[reinterpret_cast<uintptr_t>(&name) / sizeof(Name) % kDescribedSlots];
  if ((known.load(std::memory_order_relaxed) & bit) != 0) [[likely]] {
    return false;
  }
  known |= bit;
  return true;
}

/// Records how `name` was used, unless that is known.
inline void describe(const Name& name, const format::KokkosLabel& label) {
  if (is_new_use(name, label.kind, label.asynchronous)) write_description(name, label);
}

/// Labels are borrowed and their addresses get reused, so only their text tells them apart.
[[gnu::always_inline]] inline const Name& name_for(KokkosKind kind, const char* label,
                                                   bool asynchronous = false) {
  const Role role = kind <= KokkosKind::parallel_scan ? Role::kernel : Role::region;
  const Name* name =
      label != nullptr ? recorder::expected_name(Domain::kokkos, role, label) : nullptr;
  if (name == nullptr) [[unlikely]] {
    const bool is_named = label != nullptr && *label != '\0';
    name = &recorder::intern(Domain::kokkos, role, is_named ? label : "(unnamed)");
  }
  if (is_new_use(*name, kind, asynchronous)) [[unlikely]] {
    write_description(*name, {.kind = kind, .asynchronous = asynchronous});
  }
  return *name;
}

void record_metadata(const char* key, const char* value);

}  // namespace lagline::kokkos

// The other end of include/lagline/regions.h. Programs find these functions by name, so their
// names and arguments never change.

#include "recorder/brief_regions.h"

namespace lagline::user {
namespace {

using format::Domain;
using format::Role;

/// Returns whether regions are recorded.
bool regions_are_on() {
  enum State : uint8_t { unknown, on, off };
  static std::atomic<State> state;
  if (state.load(std::memory_order_relaxed) == unknown) [[unlikely]] {
    const bool recorded = recorder::enabled("user") && recorder::start();
    if (recorded) recorder::set_source("user", true);
    state.store(recorded ? on : off, std::memory_order_relaxed);
  }
  return state.load(std::memory_order_relaxed) == on;
}

}  // namespace

LAGLINE_EXPORT void lagline_region_begin_v1(const char* label, size_t length) {
  if (!regions_are_on()) return;
  const std::string_view text =
      label != nullptr && length != 0 ? std::string_view(label, length) : "(unnamed)";
  recorder::begin_sparable_region(recorder::intern(Domain::user, Role::region, text),
                                  LAGLINE_CALLER());
}

LAGLINE_EXPORT void lagline_region_end_v1() {
  if (regions_are_on() &&
      !recorder::end_sparable_region(Domain::user, Role::region, LAGLINE_CALLER())) {
    recorder::note("lagline_region_end was called on a thread with no open region.");
  }
}

}  // namespace lagline::user

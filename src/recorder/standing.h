// Where in its steps a thread stands, as another thread sees it.
#pragma once

#include "format/live.h"
#include "recorder/clock.h"

namespace lagline::recorder {

/// As in `format::Hit`.
struct Standing {
  uint32_t site;
  bool in_call;
};

inline Standing standing_of(const format::LiveThread& thread) {
  constexpr int64_t kLongestRunOfPollsNs = 1'000'000;
  const uint32_t open_site = thread.site_open_at(ticks(), ticks_for_ns(kLongestRunOfPollsNs));
  return open_site != 0 ? Standing{open_site, true} : Standing{thread.last_site.get(), false};
}

}  // namespace lagline::recorder

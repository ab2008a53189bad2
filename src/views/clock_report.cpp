#include "views/clock_report.h"

#include <fmt/format.h>

#include <cmath>

#include "views/words.h"

namespace lagline::views {

using format::HostClock;

void write_clock_summary(const format::RunClocks& clocks, TextWriter& out) {
  if (clocks.hosts.size() < 2) return;
  double error_s = 0;
  std::vector<const HostClock*> loose;
  for (const HostClock& clock : clocks.hosts) {
    error_s = std::max(error_s, clock.error_s.value_or(0));
    if (!clock.error_s) loose.push_back(&clock);
  }
  std::vector<std::string> parts;
  if (const size_t aligned = clocks.hosts.size() - loose.size(); aligned > 1) {
    parts.push_back(fmt::format("{} hosts aligned to within {}", aligned, seconds_text(error_s)));
  }
  if (!loose.empty()) {
    const std::string more = loose.size() > 1 ? fmt::format(" and {} more", loose.size() - 1) : "";
    parts.push_back(
        fmt::format("error unknown for {}{}: {}", loose[0]->host, more, loose[0]->reason));
  }
  out.paragraph(fmt::format("clocks: {}", fmt::join(parts, "; ")), 2, Style::faint, 2);
}

void write_clock_section(const format::RunClocks& clocks, TextWriter& out) {
  if (clocks.hosts.size() < 2) return;
  std::vector<HostClock> hosts = clocks.hosts;
  std::stable_sort(hosts.begin(), hosts.end(), [](const HostClock& a, const HostClock& b) {
    return a.error_s.value_or(INFINITY) > b.error_s.value_or(INFINITY);
  });
  std::vector<Row> rows;
  for (const HostClock& clock : hosts) {
    const std::string offset =
        (clock.offset_s < 0 ? "-" : "+") + seconds_text(std::abs(clock.offset_s));
    rows.push_back(clock.error_s
                       ? Row{{clock.host, offset, fmt::format("{:+.1f} ppm", 1e6 * clock.drift),
                              seconds_text(*clock.error_s)}}
                       : Row{{clock.host, "-", "-", "unknown"}, {clock.reason}});
  }
  out.heading("Clocks, against " + clocks.reference);
  out.table({{"host", Column::name}, {"offset"}, {"drift"}, {"error at most"}}, rows, 6);
  if (clocks.reversed > 0) {
    out.paragraph(
        fmt::format("{} of {} checked transfers still end before they begin: a clock may have been "
                    "set during the run.",
                    count_text(clocks.reversed), count_text(clocks.checked)));
  }
}

void write_clock_keys(const format::RunClocks& clocks, JsonWriter& json) {
  json.rows("clocks", clocks.hosts, [&](const HostClock& clock) {
    json.field("host", clock.host).field("reference", clock.host == clocks.reference);
    json.field("offset_s", clock.error_s ? clock.offset_s : NAN);
    json.field("drift_ppm", clock.error_s ? 1e6 * clock.drift : NAN);
    json.field("error_s", clock.error_s).text_or_null("reason", clock.reason);
    json.field("shifted_s", 0 - clock.offset_s);
  });
  json.field("clock_checks", clocks.checked).field("clock_violations", clocks.reversed);
}

}  // namespace lagline::views

#include "views/overhead_report.h"

#include <fmt/format.h>

#include "views/words.h"

namespace lagline::views {
namespace {

constexpr std::string_view kNoOwnCost = "no rank recorded its own cost";

std::optional<double> overhead_share(const analysis::Result& result) {
  if (!result.overhead.time || result.wall_s <= 0) return std::nullopt;
  return result.overhead.time->total_s() / result.wall_s;
}

}  // namespace

std::string overhead_text(const analysis::Result& result) {
  const std::optional<double> share = overhead_share(result);
  if (!share) return "";
  const int decimals = *share < 0.001 ? 2 : *share < 0.1 ? 1 : 0;
  return fmt::format("{}{:.{}f}%", result.overhead.left_out.empty() ? "" : ">", 100 * *share,
                     decimals);
}

void write_overhead_section(const analysis::Result& result, TextWriter& out) {
  out.heading("Lagline's own overhead, estimated");
  if (!overhead_share(result)) return out.paragraph(fmt::format("unavailable: {}", kNoOwnCost));
  const analysis::OwnTime& time = *result.overhead.time;
  std::string text =
      fmt::format("{} of the run: {} in calls, {} for sampling, {} to observe and {} to start",
                  overhead_text(result), seconds_text(time.calls_s), seconds_text(time.sampling_s),
                  seconds_text(time.helper_s), seconds_text(time.start_s));
  if (!result.overhead.left_out.empty()) {
    text += fmt::format("; not measured: {}", fmt::join(result.overhead.left_out, ", "));
  }
  out.paragraph(text);
}

void write_overhead_keys(const analysis::Result& result, JsonWriter& json) {
  using analysis::OwnTime;
  const std::optional<OwnTime>& time = result.overhead.time;
  const auto part = [&](double OwnTime::*member) {
    return time ? std::optional((*time).*member) : std::nullopt;
  };
  json.key("overhead").object([&] {
    json.field("share", overhead_share(result));
    json.field("time_s", time ? std::optional(time->total_s()) : std::nullopt);
    json.field("calls_s", part(&OwnTime::calls_s)).field("sampling_s", part(&OwnTime::sampling_s));
    json.field("helper_s", part(&OwnTime::helper_s)).field("start_s", part(&OwnTime::start_s));
    json.field("left_out", result.overhead.left_out).text_or_null("reason", time ? "" : kNoOwnCost);
  });
}

}  // namespace lagline::views

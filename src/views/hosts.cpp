#include "views/hosts.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/derived/overview.h"
#include "views/words.h"

namespace lagline::views {
namespace {

/// A host's name, cut at the last number before its domain.
struct NumberedHost {
  explicit NumberedHost(const std::string& host) : prefix(host) {
    constexpr std::string_view kDigits = "0123456789";
    const size_t last = host.find_last_of(kDigits, host.find('.'));
    if (last == std::string::npos) return;
    const size_t first = host.find_last_not_of(kDigits, last) + 1;
    if (last - first >= 9) return;
    prefix = host.substr(0, first);
    digits = host.substr(first, last + 1 - first);
    suffix = host.substr(last + 1);
  }

  bool is_like(const NumberedHost& other) const {
    return !digits.empty() && !other.digits.empty() && prefix == other.prefix &&
           suffix == other.suffix;
  }
  bool follows(const NumberedHost& other) const {
    return is_like(other) &&
           digits == fmt::format("{:0{}}", std::stoi(other.digits) + 1, other.digits.size());
  }

  std::string prefix;
  std::string digits;
  std::string suffix;
};

}  // namespace

std::string hosts_text(std::vector<std::string> hosts, size_t most) {
  std::ranges::sort(hosts);
  std::vector<NumberedHost> names(hosts.begin(), std::unique(hosts.begin(), hosts.end()));
  std::ranges::sort(names, {}, [](const NumberedHost& name) {
    return std::tuple(name.prefix, name.suffix, name.digits.size(), name.digits);
  });
  std::vector<std::string> groups;
  size_t next = 0;
  for (size_t shown = 0; next < names.size() && shown < most;) {
    const size_t first = next;
    std::vector<std::string> ranges;
    do {
      const size_t start = next++;
      while (next < names.size() && names[next].follows(names[next - 1])) ++next;
      ranges.push_back(names[start].digits +
                       (next - start > 1 ? "-" + names[next - 1].digits : ""));
    } while (++shown < most && next < names.size() && names[next].is_like(names[first]));
    const std::string numbers = fmt::format("{}", fmt::join(ranges, ","));
    groups.push_back(names[first].prefix + (next - first > 1 ? "[" + numbers + "]" : numbers) +
                     names[first].suffix);
  }
  if (next < names.size()) groups.emplace_back("...");
  return fmt::format("{}", fmt::join(groups, ","));
}

std::string ranks_by_host_text(const analysis::Result& result, int step,
                               const std::vector<int>& ranks) {
  constexpr size_t kMostApart = 3;
  std::vector<std::string> hosts;
  std::map<std::string, std::vector<int>> by_host;
  for (const analysis::Rank& rank : result.ranks) {
    if (rank.step != step || !std::ranges::binary_search(ranks, rank.rank)) continue;
    if (!by_host.contains(rank.host)) hosts.push_back(rank.host);
    by_host[rank.host].push_back(rank.rank);
  }
  if (hosts.empty()) return ranks_text(ranks);
  if (hosts.size() > kMostApart) return ranks_text(ranks) + " on " + hosts_text(hosts);
  for (std::string& host : hosts) host = fmt::format("{} on {}", ranks_text(by_host[host]), host);
  return fmt::format("{}", fmt::join(hosts, ", "));
}

void write_hosts(const analysis::Result& result, TextWriter& out) {
  constexpr size_t kHostsShown = 8;
  std::vector<analysis::HostTotal> hosts = analysis::host_totals(result);
  if (hosts.size() < 2 || hosts.size() == result.ranks.size()) return;
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const analysis::HostTotal& host : hosts) names.push_back(host.host);
  const bool many = hosts.size() > kHostsShown;
  if (many) std::ranges::stable_sort(hosts, std::greater(), &analysis::HostTotal::most_compute_s);
  std::vector<Row> rows;
  rows.reserve(hosts.size());
  for (const analysis::HostTotal& host : hosts) {
    rows.push_back({{host.host, ranges_text(host.ranks, 2), seconds_text(host.compute_s),
                     seconds_text(host.most_compute_s), seconds_text(host.waiting_s),
                     host.preempted_s ? seconds_text(*host.preempted_s) : "-",
                     host.peak_rss_bytes ? bytes_text(*host.peak_rss_bytes) : "-"}});
  }
  out.heading(many ? "Hosts, means over their ranks; those whose ranks computed longest first"
                   : "Hosts, means over their ranks");
  out.table({{"host", Column::name},
             {"ranks", Column::name},
             {"compute"},
             {"longest"},
             {"comm+sync"},
             {"preempted"},
             {"peak memory"}},
            rows, kHostsShown);
  if (many) out.paragraph(fmt::format("{} hosts: {}", count_text(hosts.size()), hosts_text(names)));
}

void write_hosts(const analysis::Result& result, JsonWriter& json) {
  json.rows("hosts", analysis::host_totals(result), [&](const analysis::HostTotal& host) {
    json.field("host", host.host).field("rank_count", host.ranks.size());
    json.field("rank_ranges", ranges_text(host.ranks, SIZE_MAX));
    json.field("compute_s", host.compute_s).field("max_compute_s", host.most_compute_s);
    json.field("waiting_s", host.waiting_s).field("preempted_s", host.preempted_s);
    json.field("peak_rss_bytes", host.peak_rss_bytes);
  });
}

}  // namespace lagline::views

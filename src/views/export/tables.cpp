#include "views/export/tables.h"

#include <nlohmann/json.hpp>

#include "views/export/timeline.h"
#include "views/report.h"

namespace lagline::views {
namespace {

using Json = nlohmann::ordered_json;
using NamedValues = std::vector<std::pair<std::string, TableValue>>;
using NamedVisitor = std::function<void(const std::string& table, NamedValues& row)>;

TableValue table_value(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return int64_t{json.get<bool>()};
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) return json.get<double>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? json.get<std::string>() : json.dump();
}

/// `where.line` becomes `where_line`. An inner array stays JSON text.
void flatten(const std::string& name, const Json& json, NamedValues& row) {
  if (!json.is_object()) {
    row.emplace_back(name.empty() ? "value" : name, table_value(json));
    return;
  }
  for (const auto& item : json.items()) {
    std::string key = item.key();
    std::replace(key.begin(), key.end(), '-', '_');
    if (!name.empty()) key.insert(0, name + "_");
    flatten(key, item.value(), row);
  }
}

/// Visits and drops each item of the document's arrays, then the rest. Returns the arrays' names.
std::vector<std::string> read_document(std::FILE* file, const NamedVisitor& visit) {
  using Event = Json::parse_event_t;
  std::vector<std::string> arrays;
  std::string key;
  bool in_array = false;
  int64_t index = 0;
  std::rewind(file);
  const Json rest = Json::parse(file, [&](int depth, Event event, Json& parsed) {
    if (depth == 1) {
      if (event == Event::key) key = parsed.get<std::string>();
      in_array = event == Event::array_start;
      if (in_array) arrays.push_back(key);
      index = 0;
    }
    const bool ends = event == Event::value || event == Event::object_end;
    if (depth != 2 || !in_array || !ends) return true;
    NamedValues row;
    // Other tables refer to sites by their position.
    if (key == "sites") row.emplace_back("id", index++);
    flatten("", parsed, row);
    visit(key, row);
    return false;
  });
  NamedValues run;
  for (const auto& item : rest.items()) {
    if (!item.value().is_array()) flatten(item.key(), item.value(), run);
  }
  visit("run", run);
  return arrays;
}

}  // namespace

Tables::Tables(const Export& job) : job_(job), document_(std::tmpfile(), &std::fclose) {
  if (document_) write_json(job.result, document_.get());
  if (!document_ || std::fflush(document_.get()) != 0 || std::ferror(document_.get()) != 0) {
    throw std::runtime_error("cannot write a temporary file; make room in /tmp");
  }
  // So that a query finds these columns in an empty table too.
  columns_ = {
      {"calls", {"rank", "domain", "name", "count", "time_s", "bytes"}},
      {"messages", {"from", "to", "count", "bytes"}},
      {"incidents", {"start_s", "end_s", "ranks", "victims", "cause", "lost_s", "evidence"}},
      {"findings", {"kind", "ranks", "lost_s", "evidence", "advice"}},
      {"counters", {"rank", "device", "name", "value"}}};
  for (const char* table : {"incidents", "findings"}) {
    for (const char* part : {"function", "file", "line", "label"}) {
      columns_[table].push_back(std::string("where_") + part);
    }
  }
  const auto arrays = read_document(document_.get(), [&](const std::string& table, auto& row) {
    std::vector<std::string>& names = columns_[table];
    for (const auto& [name, value] : row) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
  });
  for (const std::string& table : arrays) columns_.insert({table, {"value"}});
  if (job.result.traced) {
    columns_[kEvents] = {"rank", "lane", "domain", "name", "start_s", "time_s", "count", "bytes"};
  }
}

void Tables::read_report(const Visitor& visit) const {
  read_document(document_.get(), [&](const std::string& table, NamedValues& named) {
    const std::vector<std::string>& names = columns_.at(table);
    TableRow row(names.size());
    for (auto& [name, value] : named) {
      const int64_t* rank = name == "rank" ? std::get_if<int64_t>(&value) : nullptr;
      if (rank != nullptr && !job_.selection.has(static_cast<int>(*rank))) return;
      row[std::find(names.begin(), names.end(), name) - names.begin()] = std::move(value);
    }
    visit(table, row);
  });
}

void Tables::read_events(const Visitor& visit) const {
  if (!job_.result.traced) return;
  const std::string table = kEvents;
  for_each_timeline(job_, [&](RankTimeline& timeline, size_t /*row*/) {
    std::vector<Moment> entered;
    timeline.walk([&](const TimelineLane& lane, const Moment& last) {
      if (last.kind == Moment::enter) return entered.push_back(last);
      const Moment& first = last.kind == Moment::leave ? entered.back() : last;
      const auto domain = static_cast<int>(timeline.catalog().names[first.name].domain);
      visit(table,
            {int64_t{timeline.rank().rank}, lane.name, std::string(format::kDomainNames[domain]),
             timeline.name(first.name), static_cast<double>(first.begin_ns) / 1e9,
             static_cast<double>(last.end_ns - first.begin_ns) / 1e9, int64_t{first.count},
             static_cast<int64_t>(first.bytes)});
      if (last.kind == Moment::leave) entered.pop_back();
    });
  });
}

}  // namespace lagline::views

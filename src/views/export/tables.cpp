#include "views/export/tables.h"

#include <charconv>

#include "views/export/timeline.h"
#include "views/report/report.h"
#include "views/table/json.h"

namespace lagline::views {
namespace {

std::string valid_utf8(std::string_view raw) {
  std::string text;
  while (!raw.empty()) {
    const auto [code, bytes] = first_character(raw);
    text += code == kNotUtf8 ? "\uFFFD" : raw.substr(0, bytes);
    raw.remove_prefix(bytes);
  }
  return text;
}

/// The same value as a reader of the JSON gets. A list stays JSON text.
TableValue table_value(const Value& value) {
  if (value.is_null()) return {};
  if (const auto* text = value.as<std::string_view>()) return valid_utf8(*text);
  if (const auto* flag = value.as<bool>()) return int64_t{*flag};
  if (const auto* whole = value.as<int64_t>()) return *whole;
  if (const auto* natural = value.as<uint64_t>(); natural != nullptr && *natural <= INT64_MAX) {
    return static_cast<int64_t>(*natural);
  }
  if (value.as<Value::List>() != nullptr) return compact_json(value);
  const std::string digits = json_number(value.number());
  double number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (number == std::floor(number) && std::abs(number) < 1e16) return static_cast<int64_t>(number);
  return number;
}

/// One row's values. `where.line` becomes `where_line`.
class FlatRow : public Fields {
 public:
  TableRow values;
  /// Gathered only if this is set.
  std::vector<TableColumn>* columns = nullptr;
  std::optional<int> rank;

 protected:
  void take(const Field& field) override {
    if (!field.is_data) return;
    if (field.key == "rank" && is_outermost()) rank = static_cast<int>(field.value.number());
    put(field.key, field.meaning, field.look, table_value(field.value));
  }
  void object(std::string_view key, std::string_view /*meaning*/, const Description& describe,
              const Look& look) override {
    const std::pair outer(prefix_, absent_);
    prefix_.append(key).append("_");
    absent_ |= look.absent;
    describe(*this);
    std::tie(prefix_, absent_) = outer;
  }
  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& look) override {
    put(key, meaning, look, compact_json(table));
  }

  bool is_outermost() const { return prefix_.empty(); }

 private:
  void put(std::string_view key, std::string_view meaning, const Look& look, TableValue value) {
    values.push_back(absent_ || look.absent ? TableValue() : std::move(value));
    if (columns == nullptr) return;
    columns->push_back({prefix_ + std::string(key), std::string(meaning)});
    std::ranges::replace(columns->back().name, '-', '_');
  }

  std::string prefix_;
  bool absent_ = false;
};

/// Hands on each list of the report as a table, and keeps the rest as its own row.
class FlatReport : public FlatRow {
 public:
  FlatReport(const Selection& selection, TableSink& sink) : selection_(selection), sink_(sink) {}

 private:
  void take(const Field& field) override {
    const auto* items = field.value.as<Value::List>();
    if (items == nullptr || !is_outermost()) return FlatRow::take(field);
    if (!sink_.begin(std::string(field.key), {{"value", std::string(field.meaning)}})) return;
    for (size_t i = 0; i < items->size; ++i) sink_.add({table_value((*items)[i])});
  }

  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& look) override {
    if (!is_outermost()) return FlatRow::list(key, meaning, table, look);
    std::vector<TableColumn> names;
    FlatRow blank;
    blank.columns = &names;
    table.describe(Table::kBlankRow, blank);
    if (look.absent || !sink_.begin(std::string(key), names)) return;
    FlatRow row;
    for (size_t i = 0; i < table.size(); ++i) {
      row.values.clear();
      table.describe(i, row);
      if (row.values.size() != names.size()) {
        throw std::logic_error("the rows of '" + std::string(key) + "' differ in their fields");
      }
      if (!row.rank || selection_.has(*row.rank)) sink_.add(row.values);
    }
  }

  const Selection& selection_;
  TableSink& sink_;
};

void write_events(const Export& job, TableSink& sink) {
  const std::vector<TableColumn> columns = {{"rank", "The rank that it belongs to"},
                                            {"lane", "The thread or stream"},
                                            {"domain", "As in calls"},
                                            {"name", "The call, region or kernel"},
                                            {"start_s", "From the run's start"},
                                            {"time_s", "Its length"},
                                            {"count", "The calls of a polling loop"},
                                            {"bytes", "What it moved"}};
  if (!sink.begin("events", columns)) return;
  for_each_timeline(job, [&](RankTimeline& timeline, size_t /*row*/) {
    std::vector<Moment> entered;
    timeline.walk([&](const TimelineLane& lane, const Moment& last) {
      if (last.kind == Moment::enter) return entered.push_back(last);
      const Moment& first = last.kind == Moment::leave ? entered.back() : last;
      const auto domain = static_cast<int>(timeline.catalog().names[first.name].domain);
      sink.add({int64_t{timeline.rank().rank}, lane.name, std::string(format::kDomainNames[domain]),
                timeline.name(first.name), static_cast<double>(first.begin_ns) / 1e9,
                static_cast<double>(last.end_ns - first.begin_ns) / 1e9, int64_t{first.count},
                static_cast<int64_t>(first.bytes)});
      if (last.kind == Moment::leave) entered.pop_back();
    });
  });
}

}  // namespace

void write_tables(const Export& job, TableSink& sink) {
  std::vector<TableColumn> columns;
  FlatReport report(job.selection, sink);
  report.columns = &columns;
  describe_report(job.result, report);
  if (sink.begin("run", columns)) sink.add(report.values);
  if (job.result.traced) write_events(job, sink);
}

}  // namespace lagline::views

// One description, drawn as JSON and for people.
#include <gmock/gmock.h>

#include "views/table/json.h"
#include "views/table/shown.h"

namespace lagline::views {
namespace {

using testing::ElementsAre;

struct Job {
  std::string name;
  std::optional<double> time_s;
  std::vector<int> ranks;
};

Table jobs() {
  return {std::vector<Job>{{"a", 0.5, {0, 1, 2, 7}}, {"b", {}, {}}, {"c", 2, {3}}, {"", 9, {}}},
          [](const Job& job, Fields& row) {
            row.add("name", kName, unless_empty(job.name), "Its name");
            row.add("time_s", kSeconds, job.time_s, "Its time", {.mark = "~"});
            row.add("ranks", kRanks, job.ranks, "Its ranks", {.absent = job.ranks.empty()});
            row.show("nothing", kCount, 0);
            row.hidden = job.name.empty();
          }};
}

TEST(Table, JsonHasEveryRowAndOnlyTheData) {
  EXPECT_EQ(compact_json(jobs()),
            R"([{"name":"a","time_s":0.5,"ranks":[0,1,2,7]},)"
            R"({"name":"b","time_s":null},{"name":"c","time_s":2,"ranks":[3]},)"
            R"({"name":null,"time_s":9}])");
}

TEST(Table, JsonHasNoNumberThatIsNotOneAndNoTextThatSteers) {
  const std::string json = json_of([](Fields& row) {
    row.add("x", kNumber, std::vector{0.1 + 0.2, 1700000000.25, double{NAN}}, "");
    row.add("y", kCount, UINT64_MAX, "");
    row.add("z", kName, "<\x1b\xff\"é", "");
  });
  EXPECT_EQ(json,
            "{\n \"x\": [0.3, 1700000000.25, null],\n \"y\": 18446744073709551615,\n"
            " \"z\": \"\\u003c\\u001b\\ufffd\\\"é\"\n}\n");
}

TEST(Table, PeopleSeeTheLargestFirstAndWhatIsUnknownLast) {
  const Layout layout{
      .columns = {"time_s", "", "ranks"}, .details = {"nothing"}, .largest = "time_s"};
  const ShownTable shown = shown_table(jobs(), layout, 10);
  ASSERT_EQ(shown.columns.size(), 3);
  EXPECT_EQ(shown.columns[0].heading, "time");
  EXPECT_THAT(shown.columns[0].texts, ElementsAre("~2.0 s", "~0.50 s", "-"));
  EXPECT_THAT(shown.columns[1].texts, ElementsAre("3", "0-2,7", ""));
  EXPECT_TRUE(shown.columns[0].has_content && !shown.columns[2].has_content);
  EXPECT_EQ(shown_table(jobs(), layout, 1).rows_left_out, 2);
}

TEST(Table, AListWithinRowsBecomesATableThatNamesItsOuterRows) {
  const Table hosts(std::vector<std::string>{"n1", "n2"}, [](const std::string& host, Fields& row) {
    row.add("host", kName, host, "Its name");
    row.list("jobs", "Its jobs", jobs());
  });
  const std::deque<ShownTable> tables = whole_tables("hosts", "", hosts, 6);
  ASSERT_EQ(tables.size(), 2);
  EXPECT_EQ(tables[1].title, "hosts.jobs");
  EXPECT_EQ(tables[1].rows_left_out, 2);
  ASSERT_EQ(tables[1].columns.size(), 4);
  EXPECT_THAT(tables[1].columns[0].texts, ElementsAre("n1", "n1", "n1", "n1", "n2", "n2"));
  EXPECT_THAT(tables[1].columns[1].texts, ElementsAre("a", "b", "c", "", "a", "b"));
}

TEST(Table, ALayoutThatNamesNoFieldIsAnError) {
  EXPECT_THROW(shown_table(jobs(), {.columns = {"tiem_s"}}, 10), std::logic_error);
}

}  // namespace
}  // namespace lagline::views

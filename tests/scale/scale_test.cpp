#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "analysis/base/key_table.h"
#include "analysis/base/parcel.h"
#include "analysis/base/work_list.h"
#include "format/hash.h"
#include "views/views.h"

namespace lagline {
namespace {

using testing::ElementsAre;

TEST(Hosts, AreWrittenAsSlurmDoes) {
  using views::hosts_text;
  EXPECT_EQ(hosts_text({"node02", "node07", "node01", "node03", "node02"}), "node[01-03,07]");
  EXPECT_EQ(hosts_text({"n10", "n9", "n8", "gpu3", "login"}), "gpu3,login,n[8-10]");
  EXPECT_EQ(hosts_text({"r1n1.site2.org", "r1n2.site2.org", "r2n3"}), "r1n[1-2].site2.org,r2n3");
  EXPECT_EQ(hosts_text({"n1", "n02", "7", "8"}), "[7-8],n[1,02]");
  EXPECT_EQ(hosts_text({"n1", "n3", "n5", "x"}, 2), "n[1,3],...");
  EXPECT_EQ(hosts_text({"n99999999999999999999", ""}), ",n99999999999999999999");
}

TEST(KeyTable, AgreesWithAMap) {
  analysis::KeyTable<int> table;
  std::map<uint64_t, int> map;
  std::mt19937 random(1);
  for (int turn = 0; turn < 50'000; ++turn) {
    const uint64_t key = format::mix(format::mix(1, random() % 3000), 7);
    if (turn % 2 == 0) {
      const auto known = map.extract(key);
      ASSERT_EQ(table.take_or_add(key, turn), known ? std::optional(known.mapped()) : std::nullopt);
      if (!known) map[key] = turn;
      continue;
    }
    const auto [value, is_new] = table.find_or_add(key);
    ASSERT_EQ(is_new, !map.contains(key));
    if (is_new) {
      value = map[key] = turn;
    } else {
      ASSERT_EQ(value, map.extract(key).mapped());
      table.remove(key);
    }
  }
  size_t left = 0;
  table.drain([&](int) { ++left; });
  EXPECT_EQ(left, map.size());
}

struct Travelling {
  std::optional<std::string> name;
  std::map<std::pair<int, std::string>, std::vector<double>> table;
  std::set<int> ranks;
  std::optional<int> absent;

  bool operator==(const Travelling&) const = default;
};

TEST(Parcel, CarriesEveryMemberAndNoticesACut) {
  std::vector<Travelling> sent = {{"a", {{{1, "b"}, {0.5, 2}}, {{2, ""}, {}}}, {3, 4}}, {}};
  std::vector<Travelling> received;
  analysis::Packed bytes = analysis::pack(sent);
  analysis::unpack(bytes, received);
  EXPECT_TRUE(received == sent);
  bytes.pop_back();
  EXPECT_THROW(analysis::unpack(bytes, received), std::runtime_error);
}

TEST(WorkList, TakesBackWhatIsReturnedAndKeepsTheFirstResult) {
  analysis::WorkList list(3);
  EXPECT_THAT(list.lend(2), ElementsAre(0, 1));
  EXPECT_EQ(list.take(), 2);
  list.give_back(1);
  EXPECT_EQ(list.take(), 1);
  EXPECT_TRUE(list.finish(0) && list.finish(1) && list.finish(2));
  EXPECT_FALSE(list.finish(0));
  EXPECT_EQ(list.take(), std::nullopt);
  EXPECT_TRUE(list.all_finished());
}

}  // namespace
}  // namespace lagline

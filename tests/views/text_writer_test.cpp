// Tables for a terminal.
#include "views/base/text_writer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace lagline::views {
namespace {

std::string table_of(const std::vector<Row>& rows) {
  testing::internal::CaptureStdout();
  TextWriter(stdout).table({{"time", Column::number}, {"function", Column::name}}, rows,
                           rows.size());
  return testing::internal::GetCapturedStdout();
}

TEST(TextWriter, NamesThatAreCutAlikeAreSpelledOut) {
  const std::string start(40, 'a'), end(60, 'z');
  const std::string twins =
      table_of({{{"2 s", start + "_left_" + end}}, {{"1 s", start + "_right_" + end}}});
  EXPECT_THAT(twins, testing::AllOf(testing::HasSubstr("_left_"), testing::HasSubstr("_right_")));
  const std::string same =
      table_of({{{"2 s", start + "_left_" + end}}, {{"1 s", start + "_left_" + end}}});
  EXPECT_THAT(same, testing::Not(testing::HasSubstr("_left_")));
}

}  // namespace
}  // namespace lagline::views

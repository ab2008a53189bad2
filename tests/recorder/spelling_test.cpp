#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "recorder/regions.h"

namespace lagline::recorder {
namespace {

TEST(Spelling, EveryLetterAndTheLengthCount) {
  std::string text(128, '\0');
  for (std::string name; name.size() <= 40; name += static_cast<char>('A' + name.size())) {
    text.replace(0, name.size(), name);
    EXPECT_TRUE(spells(text.c_str(), name)) << name;
    for (size_t at = 0; at <= name.size(); ++at) {
      for (const char other : {'\0', '?', '\xE9'}) {
        const char usual = std::exchange(text[at], other);
        EXPECT_EQ(spells(text.c_str(), name), other == usual) << name << " at " << at;
        text[at] = usual;
      }
    }
  }
}

/// AddressSanitizer knows where each of these ends.
TEST(Spelling, NothingIsReadPastALabel) {
  for (size_t size = 0; size < 20; ++size) {
    std::vector<char> text(size + 1, 'x');
    text.back() = '\0';
    for (size_t wanted = 0; wanted < 40; ++wanted)
      EXPECT_EQ(spells(text.data(), std::string(wanted, 'x')), wanted == size);
  }
}

TEST(Spelling, ALabelMayEndWhereItsMemoryEnds) {
  const size_t page = getpagesize();
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  for (size_t size = 0; size < 20; ++size) {
    char* const text = pages + page - 1 - size;
    std::fill_n(text, size, 'x');
    for (size_t wanted = 0; wanted < 40; ++wanted) {
      EXPECT_EQ(spells(text, std::string(wanted, 'x')), wanted == size);
    }
  }
  munmap(pages, 2 * page);
}

}  // namespace
}  // namespace lagline::recorder

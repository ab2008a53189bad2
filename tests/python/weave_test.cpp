#include "python/weave.h"

#include <gtest/gtest.h>

namespace lagline::python {
namespace {

/// Innermost first. Python's frames are `e` for an entry and `p` for another. Native frames are
/// `L` for the loop, `I` for the interpreter and `F` for foreign code.
std::string woven(std::string_view python, std::string_view natives, NativeFrames native) {
  Stack stack;
  for (const char kind : python) stack.frames.push_back({.is_entry = kind == 'e'});
  std::vector<Origin> origins;
  for (const char kind : natives) {
    origins.push_back(kind == 'L'   ? Origin::loop
                      : kind == 'I' ? Origin::interpreter
                                    : Origin::foreign);
  }
  native.origins = origins;
  std::string text;
  for (const Strand& strand : weave(stack, native)) {
    text += (strand.is_python ? "p" : "n") + std::to_string(strand.index) + ' ';
  }
  return text;
}

constexpr NativeFrames kWhole = {.is_whole = true, .has_leaf = true};

TEST(Weave, ACallbackStandsBeneathTheNativeCodeThatCalledIt) {
  EXPECT_EQ(woven("epe", "FILIFFILIF", kWhole), "n0 p0 n4 n5 p1 p2 ");
}

TEST(Weave, AProgramThatEmbedsPythonKeepsItsOwnFrames) {
  EXPECT_EQ(woven("pe", "LIFF", {.is_whole = true, .has_leaf = true, .keeps_root = true}),
            "p0 p1 n2 n3 ");
}

TEST(Weave, RowsOfUnequalLengthKeepOnlyWhatLiesBeneathTheInterpreter) {
  EXPECT_EQ(woven("ee", "FFIFILIF", kWhole), "n0 n1 p0 p1 ");
  EXPECT_EQ(woven("e", "FILFLF", kWhole), "n0 p0 ");
}

TEST(Weave, ACutNativeStackIsNotPaired) {
  EXPECT_EQ(woven("ee", "FILFL", {.has_leaf = true}), "n0 p0 p1 ");
}

TEST(Weave, FramesThatAreNotTheLeafAreNotHungUnderALaterCallback) {
  EXPECT_EQ(woven("ee", "FILIF", {.is_whole = true}), "p0 p1 ");
  EXPECT_EQ(woven("e", "FILIF", {.is_whole = true}), "n0 p0 ");
}

}  // namespace
}  // namespace lagline::python

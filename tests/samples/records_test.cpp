// Samples that are written record by record: what only a hypervisor or damage can give.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "analysis/analyse.h"
#include "analysis/derived/stacks.h"
#include "format/file_writer.h"
#include "format/layout.h"
#include "format/sample_records.h"
#include "format/timeline_records.h"
#include "views/views.h"

namespace lagline::analysis {
namespace {

using format::Stream;

constexpr int64_t kStartNs = 1'700'000'000'000'000'000;
constexpr int64_t kLookNs = 100'000'000;
constexpr int64_t kTickNs = 10'000'000;

class SampledRun : public testing::Test {
 protected:
  ~SampledRun() override { std::filesystem::remove_all(folder_); }

  void begin() {
    std::filesystem::remove_all(folder_);
    format::create_run(folder_, {.job = "test", .start_unix_ns = kStartNs});
    writer_ = {};
    looks_ = 0;
    writer_.add(Stream::catalog,
                format::Process{.pid = 1, .unix_offset_ns = kStartNs, .is_command = true});
    uint32_t id = 0;
    for (const char* name : {"inner", "first", "second"}) {
      writer_.add(Stream::catalog, format::Spot{.id = ++id, .name = name, .file = "a.py"});
    }
  }

  void define(uint32_t id, format::StackNode node) {
    format::StackNodes nodes{id};
    nodes.nodes.push_back(node);
    writer_.add(Stream::timeline, nodes);
  }

  /// A tenth of a second on a core, in `inner`.
  void look(uint32_t callers, int ticks = kLookNs / kTickNs) {
    const format::Time begin = looks_++ * kLookNs;
    format::Samples samples{0, begin, begin + kLookNs, kTickNs};
    for (int i = 0; i < ticks; ++i) {
      samples.hits.push_back({1});
      samples.details.push_back({callers});
    }
    writer_.add(Stream::timeline, samples);
    writer_.add(Stream::timeline,
                format::Witness{.begin = begin, .end = begin + kLookNs, .cpu_ns = kLookNs});
  }

  Result end() {
    writer_.add(Stream::catalog, format::End{looks_ * kLookNs, format::Ending::exit});
    writer_.flush(looks_ * kLookNs);
    writer_.append_to(folder_ / (std::string("1") + format::kProcessSuffix));
    return analyse(format::open_run(folder_));
  }

  /// Tenths of a second by outermost frame.
  std::map<std::string, long> roots() {
    std::map<std::string, long> tenths;
    for (const Stack& stack : sampled_stacks(end(), false)) {
      tenths[stack.frames[0]] += std::lround(10 * stack.time_s);
    }
    return tenths;
  }

  std::filesystem::path folder_ = testing::TempDir() + "samples-" + std::to_string(getpid());
  format::FileWriter writer_;
  int64_t looks_ = 0;
};

TEST_F(SampledRun, MergedTicksAreMadeUpForFromTheCpuTime) {
  begin();
  define(2, {2, format::kNoCallers});
  for (int i = 0; i < 50; ++i) look(2, 6);
  EXPECT_THAT(roots(), testing::ElementsAre(testing::Pair("first", 50)));
}

TEST_F(SampledRun, AThreadThatEndsBeforeItsFirstSampleWasStillBusy) {
  begin();
  define(2, {2, format::kNoCallers});
  for (int i = 0; i < 3; ++i) look(2);
  writer_.add(Stream::timeline, format::Witness{.thread = 1,
                                                .begin = 2 * kLookNs,
                                                .end = 3 * kLookNs,
                                                .preempted_ns = 9 * kTickNs,
                                                .cpu_ns = kTickNs});
  const std::vector<UnwatchedSpan> spans = end().samples.ranks.at(0).unwatched;
  ASSERT_EQ(spans.size(), 1);
  EXPECT_NEAR(spans[0].from_s, 0.2, 1e-6);
  EXPECT_NEAR(spans[0].busy_s, 0.1, 1e-6);
}

TEST_F(SampledRun, CallersThatWereLostAreUnknownAndNotAnothers) {
  begin();
  define(2, {2, format::kNoCallers});
  look(2);
  // Node 3 is lost, and node 5 calls itself.
  define(4, {3, format::kNoCallers});
  define(5, {2, 5});
  for (const uint32_t callers : {3, 4, 5, 99}) look(callers);
  const std::map<std::string, long> expected = {
      {"first", 1}, {"second", 1}, {std::string(kUnknownCallers), 3}};
  EXPECT_EQ(roots(), expected);
}

TEST_F(SampledRun, ForgedSamplesGiveEveryView) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto any = [&] { return random() % 8 == 0 ? random() : random() % 12; };
    begin();
    uint32_t id = 0;
    for (const char* path :
         {"/libgomp.so", "/liblagline.so", "/libc.so.6", "/libopenblas.so", ""}) {
      writer_.add(Stream::catalog, format::Module{++id, path, path});
      writer_.add(Stream::catalog, format::Spot{id + 3, {id, any()}, any()});
    }
    for (uint32_t node = 2; node < 60; ++node) {
      define(random() % 30 == 0 ? any() : node, {uint32_t(any()), uint32_t(any())});
      format::SystemSamples record{uint32_t(any()), static_cast<format::Time>(any())};
      record.hits.push_back({static_cast<format::Doing>(any()),
                             uint32_t(any()),
                             {uint32_t(any()), uint32_t(any()), any() > 6},
                             {uint32_t(any()), uint8_t(any()), int32_t(any())}});
      writer_.add(Stream::timeline, record);
      look(any(), 2);
    }
    const Result result = end();
    double folded_s = 0;
    for (const Stack& stack : sampled_stacks(result, false)) folded_s += stack.time_s;
    EXPECT_NEAR(folded_s, result.samples.sampled_s, 1e-6) << seed;
    const format::Run run = format::open_run(folder_);
    std::FILE* sink = std::tmpfile();
    views::write_text(result, sink, true);
    views::write_call_tree(result, {.callers_of = "inner"}, sink);
    views::write_call_tree(result, {.with_idle_threads = true, .all_rows = true}, sink);
    views::write_pprof({run, result}, sink);
    views::write_perfetto({run, result}, sink);
    std::fclose(sink);
  }
}

}  // namespace
}  // namespace lagline::analysis

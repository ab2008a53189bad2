// Runs that are written record by record: odd processes, and values that only damage can give.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "analysis/analyse.h"
#include "format/file_writer.h"
#include "format/layout.h"
#include "simulator/rank.h"
#include "simulator/simulator.h"
#include "views/report/report.h"
#include "views/table/json.h"
#include "views/views.h"

namespace lagline::analysis {
namespace {

using format::CellKind;
using format::Ending;
using format::Stream;
using simulator::kStartUnixNs;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kSecond = 1'000'000'000;

class Records : public testing::Test {
 protected:
  Records() { format::create_run(folder_, {.job = "test", .start_unix_ns = kStartUnixNs}); }
  ~Records() override { std::filesystem::remove_all(folder_); }

  /// Begins a process that computes for `busy_s` and makes one call of this name.
  void begin(int pid, int launcher_rank, const format::Name& name, double busy_s = 1) {
    pid_ = pid;
    add(format::Process{.pid = pid,
                        .start = pid,
                        .unix_offset_ns = kStartUnixNs,
                        .launcher_rank = launcher_rank,
                        .launcher_size = 2});
    add(name);
    add(format::Site{1, 1});
    add(format::Cell{.id = 1, .site = 1, .from = 1});
    add(format::Total{1, {.count = 1, .gap = static_cast<int64_t>(busy_s * kSecond)}});
  }

  void add(const auto& record) { writer_.add(Stream::catalog, record); }

  void end(Ending ending = Ending::exit, int code = 0, uint64_t dropped = 0) {
    add(format::End{5 * kSecond, ending, code, dropped});
    save();
  }

  void save() {
    writer_.flush(5 * kSecond);
    writer_.append_to(folder_ / (std::to_string(pid_) + format::kProcessSuffix));
    writer_ = {};
  }

  Result result(const Options& options = {}) const {
    return analyse(format::open_run(folder_), options);
  }

  std::vector<int> pids() const {
    std::vector<int> found;
    for (const Rank& rank : result().ranks) found.push_back(rank.pid);
    return found;
  }

  static constexpr format::Name kRead{1, Domain::io, Role::io, "read"};
  static constexpr format::Name kInit{1, Domain::mpi, Role::setup, "MPI_Init"};
  static constexpr format::Name kRecv{1, Domain::mpi, Role::exchange, "MPI_Recv"};

  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("lagline-records-" + std::to_string(getpid()));
  format::FileWriter writer_;
  int pid_ = 0;
};

TEST_F(Records, LaunchersAndHelpersOfAnMpiJobAreNotRanks) {
  begin(10, -1, kRead, 9);
  end();
  begin(11, 0, kRead, 9);
  end(Ending::signal, 9);
  begin(12, 0, kRecv);
  add(format::World{0, 1});
  end();
  EXPECT_THAT(pids(), ElementsAre(12));
  EXPECT_TRUE(result().complete());
  EXPECT_EQ(result().other_processes, 2);
}

TEST_F(Records, WithoutMpiTheBusiestProcessOfALauncherRankIsTheRank) {
  for (const auto& [pid, rank, busy_s] :
       {std::tuple(10, -1, 9.0), {11, 1, 0.1}, {12, 1, 3.0}, {13, 0, 2.0}}) {
    begin(pid, rank, kRead, busy_s);
    end();
  }
  EXPECT_THAT(pids(), ElementsAre(13, 12));
}

TEST_F(Records, WithoutALauncherRanksComeInStartOrder) {
  for (const auto& [pid, busy_s] : {std::pair(100, 2.0), {9, 0.01}, {20, 3.0}}) {
    begin(pid, -1, kRead, busy_s);
    end();
  }
  EXPECT_THAT(pids(), ElementsAre(20, 100));
}

TEST_F(Records, EachWayOfNotEndingWellIsNamed) {
  const auto rank = [&](int number, const format::Name& name) {
    begin(10 + number, number, name);
    add(format::World{number, 5});
  };
  rank(0, kInit);
  end();
  rank(1, kInit);
  end(Ending::abort_call, 3);
  rank(2, kRecv);
  end(Ending::exit, 0, 7);
  rank(3, kRecv);
  save();
  rank(4, kRecv);
  add(format::Exit{0, Ending::signal, 11});
  end(Ending::unknown);
  EXPECT_THAT(result().problems,
              testing::UnorderedElementsAre("rank 0: exit 0 without MPI_Finalize",
                                            "rank 1: MPI_Abort 3", "rank 2: records were dropped",
                                            testing::StartsWith("rank 3: no end recorded"),
                                            "rank 4: signal 11 (SIGSEGV)"));
}

TEST_F(Records, ADeadlockNamesOnlyItsRing) {
  for (const auto& [rank, peer] : {std::pair(0, 1), {1, 2}, {2, 1}}) {
    begin(10 + rank, rank, kRecv);
    add(format::World{rank, 3});
    add(format::ThreadState{.open_site = 1, .open_since = kSecond, .peer = peer});
    end(Ending::signal, 15);
  }
  EXPECT_THAT(result().deadlocked_ranks, ElementsAre(1, 2));
  EXPECT_THAT(result().awaited_ranks, IsEmpty());
}

TEST_F(Records, ARegionHoldsItsChildrenButRecursionOnlyOnce) {
  begin(10, -1, {1, Domain::user, Role::region, "outer"}, 0);
  add(format::Name{2, Domain::kokkos, Role::kernel, "inner"});
  add(format::Site{2, 2});
  for (const format::Region& region : {format::Region{1, 0, 1}, {2, 1, 1}, {3, 2, 2}}) {
    add(region);
    add(format::Cell{region.id + 1, CellKind::region_end, 0, region.name, 1, region.id});
    add(format::Total{region.id + 1, {.count = 1, .gap = region.id * kSecond}});
  }
  end();
  const std::vector<Call> calls = result().calls;
  ASSERT_EQ(calls.size(), 2);
  EXPECT_DOUBLE_EQ(calls[0].time_s, 3);
  EXPECT_DOUBLE_EQ(calls[1].time_s, 6);
}

/// Four threads take turns on two cores, which from second 2 to 4 also serve something else.
TEST_F(Records, CrowdedCoresAreAFinding) {
  for (int rank = 0; rank < 4; ++rank) {
    begin(10 + rank, rank, kRecv);
    add(format::World{rank, 4});
    add(format::Thread{.tid = 10 + rank, .affinity = "0-1"});
    for (int64_t look = 0; look < 50; ++look) {
      const bool hogged = look >= 20 && look < 40 && rank < 2;
      writer_.add(Stream::timeline, format::Witness{.begin = look * kSecond / 10,
                                                    .end = (look + 1) * kSecond / 10,
                                                    .exact = true,
                                                    .preempted_ns = kSecond / (hogged ? 15 : 20)});
    }
    end();
  }
  const Result found = result();
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].kind, "placement");
  EXPECT_THAT(found.findings[0].ranks, ElementsAre(0, 1, 2, 3));
}

std::string json_of(const Result& result) {
  return views::json_of([&](views::Fields& report) { views::describe_report(result, report); });
}

TEST_F(Records, TheResultDoesNotDependOnTheNumberOfThreads) {
  simulator::simulate(simulator::parse_job({"ranks=9", "seconds=4", "hog=3:1:2:0.5"}), folder_);
  EXPECT_EQ(json_of(result({.threads = 1})), json_of(result({.threads = 4})));
}

TEST_F(Records, TheHeatMapShowsTheSlowRankAndThoseThatWait) {
  simulator::simulate(simulator::parse_job({"ranks=2", "seconds=4", "hog=1:1:2:0.5"}), folder_);
  const HeatMap map = result().heat_map;
  EXPECT_NEAR(map.at(1, 15).speed, 0.5, 0.03);
  EXPECT_NEAR(map.at(1, 15).off_core, 0.5, 0.03);
  EXPECT_NEAR(map.at(0, 15).speed, 1, 0.03);
  EXPECT_NEAR(map.at(0, 15).wait, 0.5, 0.03);
  EXPECT_NEAR(map.at(1, 30).speed, 1, 0.03);
  EXPECT_TRUE(std::isnan(map.at(1, 30).gpu_speed));
}

/// Sets some of a record's numbers to extreme or arbitrary values.
class Forger {
 public:
  explicit Forger(int seed) : random_(seed), one_in_(seed % 2 == 0 ? 40 : 1500) {}

  template <class... Types>
  void copy(const format::RawRecord& raw, Stream stream, format::FileWriter& to) {
    const auto attempt = [&](auto record) {
      if (!record) return;
      forge(*record);
      to.add(stream, *record);
    };
    (attempt(raw.as<Types>()), ...);
  }

  template <class T>
  void forge(T& value) {
    if constexpr (std::is_same_v<T, format::Instant> || std::is_same_v<T, format::Duration>) {
      forge(value.value);
    } else if constexpr (requires { value.fields([](auto&&...) {}); }) {
      value.fields([this](auto&&... field) { (this->forge(field), ...); });
    } else if constexpr (requires { value.full(); }) {
      for (size_t i = 0; i < value.size(); ++i) forge(value.items[i]);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const int64_t choices[] = {0,         -1,        2,         600,           65535,
                                 INT32_MAX, INT64_MAX, INT64_MIN, kSecond * 1000};
      if (random_() % one_in_ == 0) value = static_cast<T>(choices[random_() % std::size(choices)]);
    }
  }

 private:
  std::mt19937 random_;
  unsigned one_in_;
};

void forge_file(const std::filesystem::path& path, Forger& forger) {
  using namespace format;
  FileWriter writer;
  const ProcessFile file(path);
  for (const Stream stream : {Stream::catalog, Stream::timeline}) {
    file.read(stream, [&](const RawRecord& raw) {
      forger.copy<format::Process, World, Name, Module, format::Site, Region, GroupRange, Cell,
                  format::Thread, Total, ThreadState, End, format::Slice, SliceRow, Witness,
                  Transfer, Snapshots>(raw, stream, writer);
    });
  }
  file.read_trace(0, [&](Event event) {
    std::vector<Envelope> transfers(event.transfers.begin(), event.transfers.end());
    for (Envelope& envelope : transfers) forger.forge(envelope);
    forger.forge(event.cell);
    forger.forge(event.begin);
    forger.forge(event.end);
    event.transfers = transfers;
    if (event.cell != 0 && event.cell < 1000) writer.add_event(0, event);
  });
  writer.flush(kSecond);
  std::filesystem::remove(path);
  writer.append_to(path);
}

TEST_F(Records, ForgedValuesGiveAReport) {
  constexpr const char* kJobs[] = {"threads=2", "pattern=collective", "hung-rank=1"};
  for (int seed = 0; seed < 120; ++seed) {
    std::filesystem::remove_all(folder_);
    simulator::simulate(simulator::parse_job({"ranks=3", "seconds=3", "step=0.02", "trace=1",
                                              "label=solve", "hog=1:1:2:0.5", kJobs[seed % 3]}),
                        folder_);
    Forger forger(seed);
    for (const auto& path : format::open_run(folder_).process_files) forge_file(path, forger);
    const Result found = result();
    EXPECT_LE(found.ranks.size(), 3) << seed;
    for (const Incident& incident : found.incidents) {
      EXPECT_TRUE(std::isfinite(incident.lost_s) && incident.start_s <= incident.end_s) << seed;
    }
    std::FILE* sink = std::tmpfile();
    views::write_text(found, sink, true);
    views::write_json(found, sink);
    views::write_graph_dot(cut_graph(graph_of(found, VertexBy::site), 3), sink);
    std::fclose(sink);
  }
}

}  // namespace
}  // namespace lagline::analysis

// Runs a piece of a test as a recorded process of its own, and reads back what it wrote.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <ctime>

#include "format/catalog.h"
#include "format/run.h"
#include "recorder/calls.h"
#include "recorder/settings.h"

namespace lagline::recorder {

inline constexpr Name kSend{Domain::mpi, Role::exchange, "send"};
inline constexpr Name kClock{Domain::mpi, Role::local, "clock"};
inline constexpr Name kTest{Domain::mpi, Role::exchange, "test"};

[[gnu::noinline]] inline void call(const Name& name, const Work& work = {},
                                   void (*inside)() = nullptr) {
  Thread* thread = enter(name, LAGLINE_CALLER());
  if (inside != nullptr) inside();
  if (thread != nullptr) leave(thread, work);
}

/// Spends CPU time, so that a busy machine can only make it longer.
inline void compute(int64_t ns) {
  const auto cpu_ns = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  };
  for (const int64_t until = cpu_ns() + ns; cpu_ns() < until;) {
  }
}

struct Recorded {
  format::ProcessFile file;
  format::Catalog catalog;

  /// The totals of the cells that `wanted` picks.
  format::Sums sum(const std::function<bool(const format::Cell&)>& wanted) const {
    format::Sums sums;
    for (const format::Cell& cell : catalog.cells) {
      if (cell.id != 0 && wanted(cell)) sums.add(catalog.totals[cell.id]);
    }
    return sums;
  }
  format::Sums sum(const Name& name) const {
    return sum([&](const format::Cell& cell) {
      return catalog.name_of_site(cell.site).text == name.text;
    });
  }
};

inline Recorded record(const std::function<void()>& body, bool traced = false) {
  std::string folder = testing::TempDir() + "recorder-test-XXXXXX";
  EXPECT_NE(mkdtemp(folder.data()), nullptr);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    auto& own = const_cast<Settings&>(settings());
    format::copy_text(folder, own.destination.folder);
    format::copy_text(format::text_of({.job = folder}), own.destination.manifest);
    own.observer = LAGLINE_OBSERVER;
    own.traced = traced;
    body();
    // A forked child must ask for its file.
    start();
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  const std::vector<std::filesystem::path> files = format::open_run(folder).process_files;
  if (files.size() != 1) throw std::runtime_error("not one process was recorded");
  format::ProcessFile file = format::open_process(files[0]);
  std::filesystem::remove_all(folder);
  format::Catalog catalog = format::read_catalog(file);
  EXPECT_TRUE(catalog.end && catalog.end->dropped == 0);
  return {std::move(file), std::move(catalog)};
}

}  // namespace lagline::recorder

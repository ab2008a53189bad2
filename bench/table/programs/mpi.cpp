// MPI calls, ten frames deep and rotating among four sites. PMPI_* is the way round a tool.
//
//   mpi CLOCK ROUNDS CASE...   see rounds.h; `ping-pong` takes two ranks, the others one
//   mpi soak N                 N each of MPI_Irecv, MPI_Send, MPI_Wait and MPI_Allreduce

#include <mpi.h>

#include "rounds.h"

#define CALL(name, ...) \
  BENCH_TIMED(kWay, (kWay == Way::tool ? MPI_##name : PMPI_##name)(__VA_ARGS__))

namespace {

using bench::Way;

constexpr int kSites = 4;
constexpr int kDepth = 10;

int rank;
double in[kSites], out[kSites];
MPI_Request never[kSites];

enum class Case { rank, allreduce, sendrecv, nonblocking, iprobe, test, testany, ping_pong };

template <Case kCase, Way kWay>
[[gnu::always_inline]] inline void step(int site) {
  const MPI_Comm world = MPI_COMM_WORLD;
  int flag = 0;
  int index = 0;
  MPI_Request request;
  switch (kCase) {
    case Case::rank:
      CALL(Comm_rank, world, &flag);
      break;
    case Case::allreduce:
      CALL(Allreduce, out, in, 1 + site, MPI_DOUBLE, MPI_SUM, world);
      break;
    case Case::sendrecv:
      CALL(Sendrecv, out, 1 + site, MPI_DOUBLE, 0, site, in, kSites, MPI_DOUBLE, 0, site, world,
           MPI_STATUS_IGNORE);
      break;
    case Case::nonblocking:
      CALL(Irecv, in, kSites, MPI_DOUBLE, 0, site, world, &request);
      CALL(Send, out, 1 + site, MPI_DOUBLE, 0, site, world);
      CALL(Wait, &request, MPI_STATUS_IGNORE);
      break;
    case Case::iprobe:
      CALL(Iprobe, 0, 99, world, &flag, MPI_STATUS_IGNORE);
      break;
    case Case::test:
      CALL(Test, &never[site], &flag, MPI_STATUS_IGNORE);
      break;
    case Case::testany:
      CALL(Testany, kSites, never, &index, &flag, MPI_STATUS_IGNORE);
      break;
    case Case::ping_pong:
      if (rank == 0) CALL(Send, out, 1, MPI_DOUBLE, 1, 0, world);
      CALL(Recv, in, 1, MPI_DOUBLE, 1 - rank, 0, world, MPI_STATUS_IGNORE);
      if (rank == 1) CALL(Send, out, 1, MPI_DOUBLE, 0, 0, world);
      break;
  }
}

template <Case kCase, Way kWay, int kFrames = kDepth>
[[gnu::noinline]] void loop(long steps) {
  if constexpr (kFrames > 1) {
    loop<kCase, kWay, kFrames - 1>(steps);
    asm volatile("");  // Keeps the frame.
  } else {
    for (long done = 0; done < steps; done += kSites) {
      step<kCase, kWay>(0);
      step<kCase, kWay>(1);
      step<kCase, kWay>(2);
      step<kCase, kWay>(3);
    }
  }
}

template <Case kCase>
void measure(const bench::Rounds& rounds, const char* name) {
  rounds.measure(name, []<Way kWay>() {
    loop<kCase, kWay>(bench::kStepsInBurst);
    // A polling loop ends with a timed call, as it does when it has found something.
    CALL(Wtime);
  });
}

void measure_all(bench::Rounds rounds) {
  rounds.silent = rank != 0;
  measure<Case::rank>(rounds, "rank");
  measure<Case::allreduce>(rounds, "allreduce");
  measure<Case::sendrecv>(rounds, "sendrecv");
  measure<Case::nonblocking>(rounds, "nonblocking");
  measure<Case::ping_pong>(rounds, "ping-pong");
  for (MPI_Request& request : never) MPI_Irecv(in, 0, MPI_BYTE, 0, 99, MPI_COMM_WORLD, &request);
  measure<Case::iprobe>(rounds, "iprobe");
  measure<Case::test>(rounds, "test");
  measure<Case::testany>(rounds, "testany");
  for (MPI_Request& request : never) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 3 && std::string_view(argv[1]) == "soak") {
    loop<Case::nonblocking, Way::tool>(std::atol(argv[2]));
    loop<Case::allreduce, Way::tool>(std::atol(argv[2]));
  } else {
    measure_all({argc, argv});
  }
  return MPI_Finalize();
}

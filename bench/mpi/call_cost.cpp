// Times calls through MPI_* and PMPI_* in alternation, ten frames deep and rotating among four
// sites. Prints a line for each case: its name, and the nanoseconds that a call takes and that
// MPI_* adds.
//
//   call_cost calls       one rank
//   call_cost ping-pong   two ranks; the figure is for a round trip
//   call_cost soak N      one rank; makes 4 N calls and prints its peak memory

#include <mpi.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#define CALL(name) (kWrapped ? MPI_##name : PMPI_##name)

namespace {

constexpr int kRounds = 201;
constexpr int kSites = 4;
constexpr int kDepth = 10;

int rank;
double in[kSites], out[kSites];
MPI_Request never[kSites];

double now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

[[gnu::always_inline]] inline void read_timer() {
#if defined(__x86_64__)
  asm volatile("rdtsc" : : : "rax", "rdx");
#else
  asm volatile("mrs x9, cntvct_el0" : : : "x9");
#endif
}

enum class Case { timer, rank, allreduce, sendrecv, nonblocking, iprobe, test, testany, ping_pong };

template <Case kCase, bool kWrapped>
[[gnu::always_inline]] inline void step(int site) {
  const MPI_Comm world = MPI_COMM_WORLD;
  int flag = 0;
  int index = 0;
  MPI_Request request;
  switch (kCase) {
    case Case::timer:
      read_timer();
      read_timer();
      break;
    case Case::rank:
      CALL(Comm_rank)(world, &flag);
      break;
    case Case::allreduce:
      CALL(Allreduce)(out, in, 1 + site, MPI_DOUBLE, MPI_SUM, world);
      break;
    case Case::sendrecv:
      CALL(Sendrecv)
      (out, 1 + site, MPI_DOUBLE, 0, site, in, kSites, MPI_DOUBLE, 0, site, world,
       MPI_STATUS_IGNORE);
      break;
    case Case::nonblocking:
      CALL(Irecv)(in, kSites, MPI_DOUBLE, 0, site, world, &request);
      CALL(Send)(out, 1 + site, MPI_DOUBLE, 0, site, world);
      CALL(Wait)(&request, MPI_STATUS_IGNORE);
      break;
    case Case::iprobe:
      CALL(Iprobe)(0, 99, world, &flag, MPI_STATUS_IGNORE);
      break;
    case Case::test:
      CALL(Test)(&never[site], &flag, MPI_STATUS_IGNORE);
      break;
    case Case::testany:
      CALL(Testany)(kSites, never, &index, &flag, MPI_STATUS_IGNORE);
      break;
    case Case::ping_pong:
      if (rank == 0) CALL(Send)(out, 1, MPI_DOUBLE, 1, 0, world);
      CALL(Recv)(in, 1, MPI_DOUBLE, 1 - rank, 0, world, MPI_STATUS_IGNORE);
      if (rank == 1) CALL(Send)(out, 1, MPI_DOUBLE, 0, 0, world);
      break;
  }
}

template <Case kCase, bool kWrapped, int kFrames = kDepth>
[[gnu::noinline]] void loop(long turns) {
  if constexpr (kFrames > 1) {
    loop<kCase, kWrapped, kFrames - 1>(turns);
    asm volatile("");  // Keeps the frame.
  } else {
    for (long turn = 0; turn < turns; ++turn) {
      step<kCase, kWrapped>(0);
      step<kCase, kWrapped>(1);
      step<kCase, kWrapped>(2);
      step<kCase, kWrapped>(3);
    }
  }
}

template <Case kCase, bool kWrapped>
double time_ns(long turns) {
  const double start = now_ns();
  loop<kCase, kWrapped>(turns);
  // A polling loop ends with a timed call, as it does when it has found something.
  CALL(Wtime)();
  return (now_ns() - start) / (turns * kSites);
}

double median(double* values) {
  std::nth_element(values, values + kRounds / 2, values + kRounds);
  return values[kRounds / 2];
}

/// Each round is compared with its neighbour in time, so that a drifting machine cancels out.
template <Case kCase>
void measure(const char* name, int calls = 1, long turns = 2500) {
  double bare[kRounds];
  double added[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    bare[round] = time_ns<kCase, false>(turns) / calls;
    added[round] = time_ns<kCase, true>(turns) / calls - bare[round];
  }
  if (rank == 0) std::printf("%s %.2f %.2f\n", name, median(bare), median(added));
}

void measure_calls() {
  measure<Case::timer>("timer");
  measure<Case::rank>("Comm_rank");
  measure<Case::allreduce>("Allreduce");
  measure<Case::sendrecv>("Sendrecv");
  measure<Case::nonblocking>("Irecv,Send,Wait", 3);
  for (MPI_Request& request : never) MPI_Irecv(in, 0, MPI_BYTE, 0, 99, MPI_COMM_WORLD, &request);
  measure<Case::iprobe>("Iprobe");
  measure<Case::test>("Test");
  measure<Case::testany>("Testany");
  for (MPI_Request& request : never) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

void soak(long calls) {
  loop<Case::nonblocking, true>(calls / kSites);
  loop<Case::allreduce, true>(calls / kSites);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", usage.ru_maxrss * 1024);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (std::strcmp(argv[1], "calls") == 0) measure_calls();
  if (std::strcmp(argv[1], "ping-pong") == 0) measure<Case::ping_pong>("ping-pong", 1, 500);
  if (std::strcmp(argv[1], "soak") == 0 && argc > 2) soak(std::atol(argv[2]));
  return MPI_Finalize();
}

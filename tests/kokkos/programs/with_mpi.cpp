// MPI calls within Kokkos regions. The argument says when Kokkos is finalised: "before" MPI,
// "after" it or "never". With "unused", Kokkos is not even initialised.
#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <string>

namespace {

void exchange(int rank) {
  double values[2] = {1, 0};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&values[1], 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Send(&values[0], 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void step_in_kokkos(int rank) {
  Kokkos::Profiling::pushRegion("step");
  const Kokkos::View<double*> field("field", 1000);
  Kokkos::parallel_for(
      "stencil", 1000, KOKKOS_LAMBDA(int i) { field(i) = i; });
  Kokkos::Profiling::pushRegion("halo");
  exchange(rank);
  Kokkos::Profiling::popRegion();
  MPI_Barrier(MPI_COMM_WORLD);
  Kokkos::Profiling::popRegion();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string when = argv[1];
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (when != "unused") Kokkos::initialize(argc, argv);
  for (int step = 0; step < 20; ++step) when == "unused" ? exchange(rank) : step_in_kokkos(rank);
  for (int poll = 0, found = 0; poll < 5000; ++poll) {
    MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
  if (when == "before") Kokkos::finalize();
  MPI_Finalize();
  if (when == "after") Kokkos::finalize();
}

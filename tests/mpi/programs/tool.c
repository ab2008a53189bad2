/* Another PMPI tool: counts MPI_Allreduce. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int size;
  MPI_Comm_size(comm, &size); /* Its own call, which is not the program's. */
  ++calls;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Finalize(void) {
  printf("tool saw %d\n", calls);
  return PMPI_Finalize();
}

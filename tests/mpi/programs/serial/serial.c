/* A serial stub library. With -DWITH_PMPI it stands for an MPI with an unknown ABI. */
#include <string.h>

#include "mpi.h"

int MPI_Init(int* argc, char*** argv) { return (void)argc, (void)argv, 0; }
int MPI_Comm_rank(int comm, int* rank) { return *rank = comm == MPI_COMM_WORLD ? 0 : -1; }
int MPI_Comm_size(int comm, int* size) { return (void)comm, *size = 1, 0; }
int MPI_Finalize(void) { return 0; }

int MPI_Allreduce(const void* from, void* to, int count, int type, int op, int comm) {
  (void)type, (void)op, (void)comm;
  memcpy(to, from, count * sizeof(int));
  return 0;
}

#ifdef WITH_PMPI
int PMPI_Init(int* argc, char*** argv) { return (void)argc, (void)argv, 0; }
#endif

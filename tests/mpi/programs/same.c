/* The same calls as same.F90. */
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char** argv) {
  int rank, index, count, flag, length, key, values[8] = {0}, got[24], indices[2];
  const int counts[2] = {2, 2}, places[2] = {0, 2}, byte_places[2] = {0, 8}, one = 1;
  const MPI_Datatype types[2] = {MPI_INT, MPI_INT};
  char name[MPI_MAX_OBJECT_NAME];
  void* attribute;
  MPI_Request requests[2];
  MPI_Datatype absolute;
  MPI_Comm reversed;
  MPI_Aint address;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  const int other = 1 - rank;
  MPI_Wtime();

  for (int i = 0; i < 3; ++i) MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, WORLD);
  MPI_Alltoallv(MPI_IN_PLACE, places, places, MPI_INT, values, counts, places, MPI_INT, WORLD);
  MPI_Alltoallw(values, counts, byte_places, types, got, counts, byte_places, types, WORLD);
  MPI_Gatherv(values, 2, MPI_INT, got, counts, places, MPI_INT, 0, WORLD);

  MPI_Comm_split(WORLD, 0, other, &reversed);
  MPI_Comm_set_name(reversed, "reversed");
  MPI_Comm_get_name(reversed, name, &length);
  MPI_Send(values, 3, MPI_INT, rank, 0, reversed);
  MPI_Recv(got, 8, MPI_INT, MPI_ANY_SOURCE, 0, reversed, MPI_STATUS_IGNORE);
  MPI_Comm_free(&reversed);

  for (int way = 0; way < 3; ++way) {
    MPI_Irecv(got, 8, MPI_INT, other, 1, WORLD, &requests[0]);
    MPI_Irecv(got + 8, 8, MPI_INT, other, 2, WORLD, &requests[1]);
    MPI_Send(values, 2, MPI_INT, other, 2, WORLD);
    if (way == 0) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    if (way == 1) MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Send(values, 1, MPI_INT, other, 1, WORLD);
    if (way < 2) MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    if (way == 2) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  for (int i = 0; i < 1000; ++i) MPI_Iprobe(other, 99, WORLD, &flag, MPI_STATUS_IGNORE);

  MPI_Get_address(values, &address);
  MPI_Type_create_hindexed(1, &one, &address, MPI_INT, &absolute);
  MPI_Type_commit(&absolute);
  MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, WORLD);
  MPI_Type_free(&absolute);
  key = MPI_TAG_UB;
  MPI_Comm_get_attr(WORLD, key, &attribute, &flag);
  MPI_Finalize();
  if (rank == 0) puts("ok");
  return 0;
}

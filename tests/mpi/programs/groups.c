/* Scenarios with collectives, communicators, windows, files and callbacks, for two ranks. */
#include <unistd.h>

#include "scenario.h"

static int in[64], out[64];
static const int kCounts[2] = {1, 2}, kPlaces[2] = {0, 8};

/* Reading any of the arguments that MPI ignores would crash or raise an error. */
static void ignored_arguments(void) {
  const MPI_Datatype none = MPI_DATATYPE_NULL;
  int* const wild = (int*)8;
  if (rank == 0) {
    MPI_Gather(MPI_IN_PLACE, 99, none, in, 3, MPI_INT, 0, WORLD);
    MPI_Gatherv(MPI_IN_PLACE, 99, none, in, kCounts, kPlaces, MPI_INT, 0, WORLD);
    MPI_Scatter(out, 5, MPI_INT, MPI_IN_PLACE, 99, none, 0, WORLD);
    MPI_Scatterv(out, kCounts, kPlaces, MPI_INT, MPI_IN_PLACE, 99, none, 0, WORLD);
  } else {
    MPI_Gather(out, 3, MPI_INT, NULL, 99, none, 0, WORLD);
    MPI_Gatherv(out, 2, MPI_INT, NULL, NULL, NULL, none, 0, WORLD);
    MPI_Scatter(NULL, 99, none, in, 5, MPI_INT, 0, WORLD);
    MPI_Scatterv(NULL, wild, wild, none, in, 2, MPI_INT, 0, WORLD);
  }
  const int even[2] = {2, 2}, byte_places[2] = {0, 32};
  const MPI_Datatype types[2] = {MPI_INT, MPI_INT};
  MPI_Allgather(MPI_IN_PLACE, 99, none, in, 7, MPI_INT, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 99, none, in, kCounts, kPlaces, MPI_INT, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 99, none, in, 3, MPI_INT, WORLD);
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, none, in, even, kPlaces, MPI_INT, WORLD);
  MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, in, even, byte_places, types, WORLD);
}

static void collectives(void) {
  const int mine[2] = {rank + 1, rank + 1}, periodic = 1;
  MPI_Request request;
  MPI_Comm ring, star;
  MPI_Bcast(in, 3, MPI_INT, 1, WORLD);
  MPI_Reduce(out, in, 4, MPI_INT, MPI_SUM, 0, WORLD);
  MPI_Scan(out, in, 5, MPI_INT, MPI_SUM, WORLD);
  MPI_Alltoallv(out, kCounts, kPlaces, MPI_INT, in, mine, kPlaces, MPI_INT, WORLD);
  MPI_Reduce_scatter(out, in, kCounts, MPI_INT, MPI_SUM, WORLD);
  MPI_Reduce_scatter_block(out, in, 3, MPI_INT, MPI_SUM, WORLD);
  MPI_Iallreduce(out, in, 7, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
  MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, ring);
  MPI_Ineighbor_alltoall(out, 5, MPI_INT, in, 5, MPI_INT, ring, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  /* One edge, from rank 0 to rank 1. */
  MPI_Dist_graph_create_adjacent(WORLD, rank, &other, kCounts, 1 - rank, &other, kCounts,
                                 MPI_INFO_NULL, 0, &star);
  MPI_Neighbor_alltoallv(out, kCounts + 1, kPlaces, MPI_INT, in, kCounts + 1, kPlaces, MPI_INT,
                         star);
}

/* World rank 0 sends `bytes` to world rank 1, whose rank in `comm` is `to`. */
static void send_up(MPI_Comm comm, int to, int bytes) {
  static char buffer[2048];
  MPI_Request request;
  if (rank == 0) MPI_Isend(buffer, bytes, MPI_BYTE, to, 0, comm, &request);
  if (rank == 1) MPI_Irecv(buffer, 2048, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(comm);
}

static void communicators(void) {
  MPI_Comm reversed, copy, alone, inter, merged, partial;
  MPI_Request request;
  MPI_Group group;
  MPI_Comm_split(WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &partial);
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  send_up(reversed, 0, 1);
  MPI_Comm_dup(reversed, &copy);
  send_up(copy, 0, 2);
  MPI_Comm_free(&copy);
  MPI_Comm_idup(WORLD, &copy, &request); /* Likely the same handle, in the other order. */
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  send_up(copy, 1, 4);
  MPI_Comm_free(&copy);
  MPI_Comm_group(reversed, &group);
  MPI_Comm_create_group(WORLD, group, 0, &copy);
  send_up(copy, 0, 8);
  MPI_Comm_split(WORLD, rank, 0, &alone);
  MPI_Intercomm_create(alone, 0, WORLD, other, 0, &inter);
  send_up(inter, 0, 16);
  MPI_Bcast(in, 3, MPI_INT, rank == 0 ? MPI_ROOT : 0, inter);
  MPI_Gather(out, 2, rank ? MPI_INT : MPI_DATATYPE_NULL, in, 2, MPI_INT, rank ? 0 : MPI_ROOT,
             inter);
  MPI_Intercomm_merge(inter, rank == 0, &merged);
  send_up(merged, 0, 32);

  /* A request that outlives its communicator. */
  if (rank == 0) MPI_Isend(out, 16, MPI_INT, 0, 0, reversed, &request);
  if (rank == 1) MPI_Irecv(in, 64, MPI_INT, MPI_ANY_SOURCE, 0, reversed, &request);
  MPI_Comm_free(&reversed);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void unseen_communicator(void) {
  MPI_Comm reversed;
  PMPI_Comm_split(WORLD, 0, -rank, &reversed);
  send_up(reversed, 0, 5);
}

/* For four ranks, in an order that no stride describes. Each sends to the next in that order. */
static void shuffled(void) {
  const int places[4] = {1, 3, 0, 2}, place = places[rank];
  MPI_Request requests[2];
  MPI_Comm comm;
  MPI_Comm_split(WORLD, 0, place, &comm);
  MPI_Sendrecv(out, 1, MPI_INT, (place + 1) % 4, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm,
               MPI_STATUS_IGNORE);
  MPI_Irecv(in, 1, MPI_INT, (place + 2) % 4, 1, comm, &requests[0]);
  MPI_Irecv(in + 1, 1, MPI_INT, (place + 3) % 4, 1, comm, &requests[1]);
  MPI_Send(out, 1, MPI_INT, (place + 2) % 4, 1, comm);
  MPI_Send(out, 1, MPI_INT, (place + 1) % 4, 1, comm);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void windows(void) {
  MPI_Comm reversed;
  MPI_Win window;
  int* memory;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Win_allocate(256, 4, MPI_INFO_NULL, reversed, &memory, &window);
  out[0] = 40 + rank;
  MPI_Win_fence(0, window);
  MPI_Put(out, 3, MPI_INT, rank, 0, 3, MPI_INT, window);
  MPI_Put(out, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
  MPI_Accumulate(out, 2, MPI_INT, rank, 8, 2, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  CHECK(memory[0] == 40 + other);
  MPI_Request request;
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  MPI_Rget(in, 5, MPI_INT, rank, 0, 5, MPI_INT, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, in + 8, 6, MPI_INT, rank, 16, 6, MPI_INT,
                     MPI_NO_OP, window);
  MPI_Fetch_and_op(out, in + 20, MPI_INT, rank, 30, MPI_SUM, window);
  MPI_Win_unlock(rank, window);
  CHECK(in[0] == 40 + rank);
  MPI_Win_free(&window);
}

static void files(void) {
  MPI_File file;
  MPI_Request request;
  MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 40 * rank, out, 10, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_iwrite_at(file, 80 + 8 * rank, out, 2, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  CHECK(MPI_File_read(file, in, 64, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS); /* Ends early. */
  MPI_File_close(&file);
}

static int errors_handled;

static void on_error(MPI_Comm* comm, int* code, ...) {
  int error_class;
  MPI_Error_class(*code, &error_class);
  errors_handled += error_class == MPI_ERR_RANK && *comm == WORLD;
}

/* The compiler turns the last call into a jump. */
static int on_delete(MPI_Comm comm, int key, void* value, void* extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  MPI_Sendrecv_replace(in, 3, MPI_INT, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
  return MPI_Barrier(WORLD);
}

static void callbacks(void) {
  MPI_Errhandler handler;
  MPI_Comm copy;
  int key;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
  CHECK(errors_handled == 1);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_set_attr(copy, key, NULL);
  MPI_Comm_free(&copy);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL); /* Deleted within MPI_Finalize. */
}

static void different_calls(void) {
  if (rank == 0) MPI_Send(out, 4, MPI_INT, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(in, 4, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 1);
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Barrier(copy);
}

static void aborted(void) {
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Abort(WORLD, 7);
  pause(); /* MPICH 5 returns, and leaves the killing to its launcher. */
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {{"ignored_arguments", ignored_arguments},
                                       {"collectives", collectives},
                                       {"communicators", communicators},
                                       {"unseen_communicator", unseen_communicator},
                                       {"shuffled", shuffled},
                                       {"windows", windows},
                                       {"files", files},
                                       {"callbacks", callbacks},
                                       {"different_calls", different_calls},
                                       {"aborted", aborted},
                                       {NULL}};
  return run_scenario(argc, argv, scenarios);
}

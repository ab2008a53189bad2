/* Point-to-point scenarios for two ranks. */
#include <pthread.h>

#include "scenario.h"

static char buffer[1 << 16];

static void wildcards(void) {
  MPI_Request request;
  MPI_Status status;
  if (rank == 0) {
    MPI_Send(buffer, 3, MPI_INT, 1, 7, WORLD);
    MPI_Send(buffer, 5, MPI_INT, 1, 8, WORLD);
    MPI_Ssend(buffer, 7, MPI_INT, 1, 9, WORLD);
  } else {
    MPI_Recv(buffer, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(buffer, 1000, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(buffer, 1000, MPI_INT, 0, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 9);
  }
}

static void nothing_sent(void) {
  MPI_Request requests[2];
  MPI_Status status;
  int cancelled;
  MPI_Send(buffer, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Recv(buffer, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Isend(buffer, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Irecv(buffer + 400, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Sendrecv_replace(buffer, 9, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &status);

  MPI_Irecv(buffer, 100, MPI_INT, other, 5, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);

  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  CHECK(MPI_Send(buffer, 100, MPI_INT, 99, 0, WORLD) != MPI_SUCCESS);
  CHECK(MPI_Send(buffer, 100, MPI_DATATYPE_NULL, other, 0, WORLD) != MPI_SUCCESS);
  CHECK(MPI_Send(buffer, 100, MPI_INT, other, 0, MPI_COMM_NULL) != MPI_SUCCESS);
  CHECK(MPI_Recv(buffer, 100, MPI_INT, 99, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Wait(NULL, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* Receives that come to nothing must not put the two sides' numbers out of step. */
static void after_mishaps(void) {
  MPI_Request request;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == 1) {
    MPI_Irecv(buffer, 100, MPI_BYTE, 0, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(WORLD);
  for (int bytes = 10; bytes <= 30; bytes += 10) {
    if (rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, 1, 5, WORLD);
    if (rank == 1) MPI_Recv(buffer, bytes == 20 ? 1 : 99, MPI_BYTE, 0, 5, WORLD, MPI_STATUS_IGNORE);
  }
}

static void persistent(void) {
  MPI_Request requests[2];
  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
  MPI_Type_commit(&triple);
  MPI_Recv_init(buffer, 10, triple, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
  MPI_Send_init(buffer + 1000, 2, triple, other, 1, WORLD, &requests[1]);
  MPI_Type_free(&triple);
  for (int round = 0; round < 50; ++round) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Start(&requests[0]);
    MPI_Start(&requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE); /* Inactive. */
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

/* Each datatype is likely to get the handle of the one before. */
static void freed_types(void) {
  for (int length = 1; length <= 20; ++length) {
    MPI_Request requests[2];
    MPI_Datatype type;
    MPI_Type_contiguous(length, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Irecv(buffer, 1, type, other, 0, WORLD, &requests[0]);
    MPI_Isend(buffer + 1000, 1, type, other, 0, WORLD, &requests[1]);
    PMPI_Type_free(&type);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

static void many_requests_for(int rounds) {
  enum { kOpen = 10000 };
  static MPI_Request requests[kOpen];
  static int values[kOpen][2];
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < kOpen; ++i) MPI_Irecv(values[i], 2, MPI_INT, rank, 0, WORLD, &requests[i]);
    for (int i = 0; i < kOpen; ++i) MPI_Send(&i, 1, MPI_INT, rank, 0, WORLD);
    MPI_Waitall(kOpen, requests, MPI_STATUSES_IGNORE);
    CHECK(values[kOpen - 1][0] == kOpen - 1);
  }
}
static void many_requests(void) { many_requests_for(2); }
static void many_requests_for_long(void) { many_requests_for(60); }

/* Each way to complete gets receives of 1, 2 and 4 bytes. */
static void completions(void) {
  for (int way = 0; way < 6; ++way) {
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    for (int i = 1; i < 4; ++i)
      MPI_Irecv(buffer + 8 * i, 8, MPI_BYTE, other, i, WORLD, requests + i);
    for (int i = 3; i > 0; --i) MPI_Send(buffer, 1 << (i - 1), MPI_BYTE, other, i, WORLD);
    for (int done = 0; done < 3;) {
      int flag = 0, count = 0, indices[4];
      if (way == 0) MPI_Waitany(4, requests, indices, MPI_STATUS_IGNORE), count = 1;
      if (way == 1) MPI_Waitsome(4, requests, &count, indices, MPI_STATUSES_IGNORE);
      if (way == 2) MPI_Testany(4, requests, indices, &count, MPI_STATUS_IGNORE);
      if (way == 3) MPI_Testsome(4, requests, &count, indices, MPI_STATUSES_IGNORE);
      if (way == 4) MPI_Testall(4, requests, &flag, MPI_STATUSES_IGNORE);
      if (way == 5) MPI_Test(&requests[done + 1], &count, MPI_STATUS_IGNORE);
      done += count + 3 * flag;
    }
  }
}

/* The message comes when the loop has long stopped being timed. Few requests and many take
 * different ways. */
static void long_polls(void) {
  enum { kMost = 40, kEmpty = 20000 };
  for (int size = 1; size <= kMost; size += 13) {
    for (int way = 0; way < 3; ++way) {
      MPI_Request requests[kMost];
      for (int i = 0; i < size; ++i) requests[i] = MPI_REQUEST_NULL;
      MPI_Irecv(buffer + 64, 64, MPI_BYTE, rank, 0, WORLD, &requests[size - 1]);
      for (int polls = 0, found = 0, indices[kMost]; !found; ++polls) {
        /* Through PMPI, so that no timed call ends the loop. */
        if (polls == kEmpty) PMPI_Send(buffer, size, MPI_BYTE, rank, 0, WORLD);
        if (way == 0) MPI_Testany(size, requests, indices, &found, MPI_STATUS_IGNORE);
        if (way == 1) MPI_Testsome(size, requests, &found, indices, MPI_STATUSES_IGNORE);
        if (way == 2) MPI_Testall(size, requests, &found, MPI_STATUSES_IGNORE);
      }
    }
  }
}

static void probes(void) {
  MPI_Message message;
  MPI_Request request;
  int flag = 0;
  for (int i = 0; i < 100000; ++i) MPI_Iprobe(other, 99, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Send(buffer, 11, MPI_BYTE, other, 1, WORLD);
  MPI_Send(buffer, 13, MPI_BYTE, other, 2, WORLD);
  MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(buffer, 100, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  while (!flag) MPI_Improbe(other, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(buffer, 100, MPI_BYTE, &message, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void* exchange_on_thread(void* argument) {
  const int thread = (int)(size_t)argument;
  char in[8], out[8] = {0};
  for (int i = 0; i < 2000; ++i) {
    MPI_Request requests[2];
    MPI_Irecv(in, 8, MPI_BYTE, rank, thread, WORLD, &requests[0]);
    MPI_Isend(out, thread + 1, MPI_BYTE, rank, thread, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  return NULL;
}

static void threads(void) {
  pthread_t ids[4];
  for (size_t i = 0; i < 4; ++i) pthread_create(&ids[i], NULL, exchange_on_thread, (void*)i);
  for (size_t i = 0; i < 4; ++i) pthread_join(ids[i], NULL);
}

static void paused(void) {
  MPI_Request request;
  MPI_Sendrecv_replace(buffer, 1, MPI_BYTE, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Pcontrol(0);
  MPI_Sendrecv_replace(buffer, 10, MPI_BYTE, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Irecv(buffer + 1000, 1000, MPI_BYTE, other, 0, WORLD, &request);
  if (rank == 0) MPI_Pcontrol(1);
  MPI_Send(buffer, 100, MPI_BYTE, other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
static void newer(void) {
  MPI_Request requests[2];
  MPI_Psend_init(buffer, 2, 3, MPI_INT, other, 0, WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(buffer + 100, 2, 3, MPI_INT, other, 0, WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Pready_range(0, 1, requests[0]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  MPI_Isendrecv(buffer, 5, MPI_BYTE, other, 0, buffer + 9, 9, MPI_BYTE, other, 0, WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Sendrecv_c(buffer, 7, MPI_BYTE, other, 0, buffer + 9, 9, MPI_BYTE, other, 0, WORLD,
                 MPI_STATUS_IGNORE);

  /* More elements than an int holds, all at one address and with nobody to send them to. */
  MPI_Datatype overlapping;
  MPI_Type_create_resized(MPI_BYTE, 0, 0, &overlapping);
  MPI_Type_commit(&overlapping);
  MPI_Bcast_c(buffer, 5000000000, overlapping, 0, MPI_COMM_SELF);
  const MPI_Count counts[2] = {1, 2}, received[2] = {rank + 1, rank + 1};
  const MPI_Aint places[2] = {0, 8};
  MPI_Alltoallv_c(buffer, counts, places, MPI_INT, buffer + 99, received, places, MPI_INT, WORLD);

  int value = 1;
  MPI_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
  for (int i = 0; i < 3; ++i) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Request_free(requests);
  CHECK(value == 8);
}
#endif

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {
    {"wildcards", wildcards},
    {"nothing_sent", nothing_sent},
    {"after_mishaps", after_mishaps},
    {"persistent", persistent},
    {"freed_types", freed_types},
    {"many_requests", many_requests},
    {"many_requests_for_long", many_requests_for_long},
    {"completions", completions},
    {"long_polls", long_polls},
    {"probes", probes},
    {"threads", threads, MPI_THREAD_MULTIPLE},
    {"paused", paused},
#if MPI_VERSION >= 4
    {"newer", newer},
#endif
    {NULL}
  };
  return run_scenario(argc, argv, scenarios);
}

// Usage: messages reductions|blocking|nonblocking|packed|iterations
// In each of 200 steps, two ranks work and then exchange 20,000 numbers: in a message for each, or
// packed into one. With `iterations`, each message has 20 numbers and follows some work.
// Further ranks do nothing.
#include <mpi.h>

enum { kNumbers = 20000, kPosted = 100 };
static double ours[kNumbers], theirs[kNumbers];

static void work(long rounds) {
  for (volatile long round = 0; round < rounds; ++round) continue;
}

__attribute__((noinline)) static void post(int first, int peer) {
  MPI_Request requests[2 * kPosted];
  for (int i = 0; i < kPosted; ++i) {
    MPI_Irecv(theirs + first + i, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, requests + 2 * i);
    MPI_Isend(ours + first + i, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, requests + 2 * i + 1);
  }
  MPI_Waitall(2 * kPosted, requests, MPI_STATUSES_IGNORE);
}

__attribute__((noinline)) static void share(char way, int peer) {
  const int length = way == 'p' ? kNumbers : way == 'n' ? kPosted : way == 'i' ? 20 : 1;
  for (int i = 0; i < kNumbers; i += length) {
    if (way == 'i') work(20000);
    if (way == 'n') {
      post(i, peer);
    } else if (way == 'b') {
      MPI_Sendrecv(ours + i, 1, MPI_DOUBLE, peer, 0, theirs + i, 1, MPI_DOUBLE, peer, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Allreduce(ours + i, theirs + i, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
  }
}

int main(int count, char** words) {
  int rank;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 200 && rank < 2; ++step) {
    work(3000000);
    share(words[1][0], 1 - rank);
  }
  return MPI_Finalize();
}

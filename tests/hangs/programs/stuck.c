// After 20 good steps it hangs, or only seems to, in the way that its argument names. The last rank
// is the odd one. Lines that a report should name end in a comment.
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static int rank, last;
static double values[1 << 17];
static volatile double sink;

static void wait_on_pipe(void) {
  int ends[2];
  if (pipe(ends) != 0) abort();
  if (read(ends[0], values, 1) != 1) abort();  // pipe
}

static void compute_for(int seconds) {
  for (const time_t end = time(NULL) + seconds; time(NULL) < end;) {
    for (int i = 0; i < 1000000; ++i) sink += i;
  }
}

static void write_for(int seconds) {
  FILE* file = tmpfile();
  for (int i = 0; i < 4 * seconds; ++i) {
    if (write(fileno(file), values, 100) != 100) abort();
    usleep(250000);
  }
}

static void* compute_briefly(void* nothing) {
  for (int i = 0; i < 10000000; ++i) sink += i;
  return nothing;
}

static void compute_on_brief_threads(int seconds) {
  for (const time_t end = time(NULL) + seconds; time(NULL) < end;) {
    pthread_t thread;
    pthread_create(&thread, NULL, compute_briefly, NULL);
    pthread_join(thread, NULL);
  }
}

// Most of its time goes to the runtime's own code.
static void compute_in_tiny_regions(int seconds) {
  for (const time_t end = time(NULL) + seconds; time(NULL) < end;) {
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 30; ++i) values[1000 * (1 + omp_get_thread_num())] += i;
  }
}

static void miss_a_barrier(int after_seconds) {
#pragma omp parallel num_threads(2)
  omp_get_thread_num() == 1 ? wait_on_pipe() : compute_for(after_seconds);
}

static void* send_slowly(void* socket) {
  while (usleep(20000) == 0 && send(*(int*)socket, values, 100, MSG_NOSIGNAL) == 100) continue;
  return NULL;
}

static void download_for(int seconds) {
  static int ends[2];
  pthread_t server;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) abort();
  pthread_create(&server, NULL, send_slowly, &ends[1]);
  for (const time_t end = time(NULL) + seconds; time(NULL) < end;) recv(ends[0], values, 100, 0);
  close(ends[0]);
}

static void* download_aside(void* nothing) {
  download_for(9);
  return nothing;
}

static void await_download(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, download_aside, NULL);
  pthread_join(thread, NULL);
}

// NCCL's thread of this name gets as little of a crowded core. It ends a job that nothing else has.
static void* ncclProxyProgress(void* nothing) {
  if (nice(19) == -1) abort();
  compute_for(60);
  _exit(3);
  return nothing;
}

static void exchange(int tag, MPI_Comm communicator) {
  MPI_Request both[2];
  MPI_Status statuses[2];
  const int peer = last - rank;
  MPI_Irecv(values, 1, MPI_DOUBLE, peer, 7, MPI_COMM_WORLD, &both[0]);
  MPI_Isend(values + 1, 1, MPI_DOUBLE, peer, tag, communicator, &both[1]);
  MPI_Waitall(2, both, statuses);  // waitall
}

static void poll_for_message(int pause_us) {
  for (int found = 0; !found;) {
    MPI_Iprobe(last - rank, 7, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);  // poll
    if (pause_us > 0) usleep(pause_us);
  }
}

static void go_wrong(const char* mode, MPI_Comm copy) {
#define IS(name) (strcmp(mode, name) == 0)
  pthread_t thread;
  if (IS("recv-beside-proxy") && rank == last)
    pthread_create(&thread, NULL, ncclProxyProgress, NULL);
  if (IS("recv") || IS("recv-beside-proxy")) {
    MPI_Recv(values, 1, MPI_DOUBLE, (rank + 1) % (last + 1), 7, copy, MPI_STATUS_IGNORE);  // recv
  }
  if (IS("tag")) exchange(rank == last ? 8 : 7, MPI_COMM_WORLD);
  if (IS("communicator")) exchange(7, rank == last ? copy : MPI_COMM_WORLD);
  if (IS("blocking-tag") && rank == 0)
    MPI_Recv(values, 1, MPI_INT, last, 3, copy, MPI_STATUS_IGNORE);
  if (IS("poll")) poll_for_message(rank == 0 ? 0 : 10000);
  if (IS("root")) MPI_Bcast(values, 1 << 17, MPI_DOUBLE, rank == last ? 1 : 0, MPI_COMM_WORLD);
  if (IS("size")) MPI_Bcast(values, rank == 0 ? 0 : 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (IS("later-tag") && rank == 0) {
    for (int tag = 2; tag >= 0; --tag)
      MPI_Recv(values, 1, MPI_INT, last, tag, copy, MPI_STATUS_IGNORE);
  }
  if (IS("first") && rank == 0) raise(SIGKILL);
  if (IS("prompt") && rank == 0 && getchar() != '\n') abort();
  if (IS("popen") && rank == 0 && popen("awk '{}'", "w") == NULL) abort();
  if (rank != last) return;
  for (int tag = 0; IS("later-tag") && tag <= 2; ++tag) {
    if (tag == 2) sleep(7);
    MPI_Send(values, 1, MPI_INT, 0, tag, copy);
  }
  if (IS("threads")) compute_on_brief_threads(9);
  if (IS("download")) download_for(9);
  if (IS("download-aside")) await_download();
  if (IS("tiny-regions")) compute_in_tiny_regions(10);
  if (IS("tiny-regions-for-long")) compute_in_tiny_regions(16);
  if (IS("missed-barrier")) miss_a_barrier(0);
  if (IS("late-missed-barrier")) miss_a_barrier(8);
  if (IS("input") && fgetc(fopen(getenv("INPUT"), "r")) == EOF) abort();
  if (IS("child") && system("for i in $(seq 16); do echo; sleep 0.5; done >/dev/null") != 0)
    abort();
  if (IS("blocking-tag")) MPI_Ssend(values, 1, MPI_INT, 0, 4, copy);
  if (IS("barrier")) MPI_Barrier(MPI_COMM_WORLD);  // barrier
  if (IS("pipe") || IS("popen")) wait_on_pipe();
  if (IS("compute")) compute_for(10);
  if (IS("write")) write_for(8);
  if (IS("nap")) sleep(9);
  if (IS("late-kill")) compute_for(7);
  if (IS("kill") || IS("late-kill")) raise(SIGKILL);
  if (IS("stop")) raise(SIGSTOP);
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &last);
  --last;
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  for (int step = 0; step < 30 || strcmp(words[1], "go-on") == 0; ++step) {
    usleep(2000);
    if (step == 20) {
      if (rank == last) printf("%d %ld\n", getpid(), (long)time(NULL));
      fflush(stdout);
      go_wrong(words[1], copy);
    }
    MPI_Allreduce(values, values + 1, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);  // sum
  }
  return MPI_Finalize();
}

// An error handler that throws, through MPI's frames and Lagline's.
#include <mpi.h>

#include <cstdio>

static void on_error(MPI_Comm*, int*, ...) { throw 7; }

int main() {
  MPI_Init(nullptr, nullptr);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  int caught = 0;
  int flag = 0;
  for (int i = 0; i < 3; ++i) {
    try {
      MPI_Send(&flag, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int) {
      ++caught;
    }
    try {
      MPI_Iprobe(99, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    } catch (int) {
      ++caught;
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  if (caught == 6) std::puts("ok");
}

// Each rank writes its part of one file through MPI-IO, reads some back, and keeps a log of its
// own.
#include <mpi.h>

#include "check.h"

int main(int count, char** words) {
  static char part[100000];
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File file;
  MPI_Request request;
  const MPI_Offset start = (MPI_Offset)rank * sizeof part;
  MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, start, part, sizeof part, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_iwrite_at(file, start, part, 500, MPI_BYTE, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_File_read_at(file, start, part, 3000, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);

  FILE* own = fopen(rank == 0 ? "log-0" : "log-1", "w");
  CHECK(fprintf(own, "rank %d\n", rank) == 7 && fclose(own) == 0);
  return MPI_Finalize();
}

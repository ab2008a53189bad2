/* A plugin that uses a function of MPI 4.1 if its MPI has one, as mpi4py's wheels do. */
#include <mpi.h>

#pragma weak MPI_Status_get_tag
#if MPI_VERSION * 10 + MPI_SUBVERSION < 41
int MPI_Status_get_tag(const MPI_Status* status, int* tag);
#endif

int work(void) {
  MPI_Status status = {.MPI_TAG = 5};
  int tag = 0;
  MPI_Init(0, 0);
  if (MPI_Status_get_tag) {
    MPI_Status_get_tag(&status, &tag);
  } else {
    tag = status.MPI_TAG;
  }
  MPI_Finalize();
  return tag == 5 ? 0 : 9;
}

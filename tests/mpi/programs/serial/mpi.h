/* An MPI for one process, with handles of its own. */
#pragma once

enum { MPI_COMM_WORLD = 91, MPI_INT = 92, MPI_SUM = 93 };

int MPI_Init(int* argc, char*** argv);
int MPI_Comm_rank(int comm, int* rank);
int MPI_Comm_size(int comm, int* size);
int MPI_Allreduce(const void* from, void* to, int count, int type, int op, int comm);
int MPI_Finalize(void);

! The same calls as same.c, through the binding that MPIF_H, USE_MPI or USE_MPI_F08 picks.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define IERROR
#define ONLY_IERROR
#else
#define HANDLE(kind) integer
#define IERROR , ierror
#define ONLY_IERROR ierror
#endif
#define WORLD MPI_COMM_WORLD

program same
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer :: rank, other, i, way, index, count, length, ierror, indices(2)
  integer :: counts(2) = 2, places(2) = [0, 2], byte_places(2) = [0, 8]
  integer, volatile :: values(8), got(8), more(8)
  integer(MPI_ADDRESS_KIND) :: address(1), attribute
  character(MPI_MAX_OBJECT_NAME) :: name
  logical :: flag
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Datatype) :: absolute, types(2)
  HANDLE(MPI_Comm) :: reversed

  call MPI_Init(ONLY_IERROR)
  call MPI_Comm_rank(WORLD, rank IERROR)
  other = 1 - rank
  if (MPI_Wtime() < 0) error stop "time"

  values = rank + 1
  do i = 1, 3
    call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INTEGER, MPI_SUM, WORLD IERROR) ! the site
  end do
  if (values(1) /= 12) error stop "MPI_IN_PLACE"
  call MPI_Alltoallv(MPI_IN_PLACE, places, places, MPI_INTEGER, values, counts, places, &
                     MPI_INTEGER, WORLD IERROR)
  types = MPI_INTEGER
  call MPI_Alltoallw(values, counts, byte_places, types, got, counts, byte_places, types, &
                     WORLD IERROR)
  call MPI_Gatherv(values, 2, MPI_INTEGER, got, counts, places, MPI_INTEGER, 0, WORLD IERROR)

  call MPI_Comm_split(WORLD, 0, other, reversed IERROR)
  call MPI_Comm_set_name(reversed, "reversed" IERROR)
  call MPI_Comm_get_name(reversed, name, length IERROR)
  if (name /= "reversed") error stop "name"
  values = rank
  call MPI_Send(values, 3, MPI_INTEGER, rank, 0, reversed IERROR)
  call MPI_Recv(got, 8, MPI_INTEGER, MPI_ANY_SOURCE, 0, reversed, MPI_STATUS_IGNORE IERROR)
  if (got(3) /= other) error stop "MPI_STATUS_IGNORE"
  call MPI_Comm_free(reversed IERROR)

  do way = 0, 2
    call MPI_Irecv(got, 8, MPI_INTEGER, other, 1, WORLD, requests(1) IERROR)
    call MPI_Irecv(more, 8, MPI_INTEGER, other, 2, WORLD, requests(2) IERROR)
    call MPI_Send(values, 2, MPI_INTEGER, other, 2, WORLD IERROR)
    if (way == 0) call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE IERROR)
    if (way == 1) call MPI_Waitsome(2, requests, count, indices, MPI_STATUSES_IGNORE IERROR)
    call MPI_Barrier(WORLD IERROR)
    call MPI_Send(values, 1, MPI_INTEGER, other, 1, WORLD IERROR)
    if (way < 2) call MPI_Wait(requests(1), MPI_STATUS_IGNORE IERROR)
    if (way == 2) call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
    if (more(2) /= other) error stop "MPI_STATUSES_IGNORE"
  end do
  do i = 1, 1000
    call MPI_Iprobe(other, 99, WORLD, flag, MPI_STATUS_IGNORE IERROR)
  end do

  call MPI_Get_address(values, address(1) IERROR)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute IERROR)
  call MPI_Type_commit(absolute IERROR)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, WORLD IERROR)
  if (values(1) /= 1) error stop "MPI_BOTTOM"
  call MPI_Type_free(absolute IERROR)
  call MPI_Comm_get_attr(WORLD, MPI_TAG_UB, attribute, flag IERROR)
  if (.not. flag .or. attribute < 32767) error stop "attribute"
  call MPI_Finalize(ONLY_IERROR)
  if (rank == 0) print '(a)', "ok"
end program

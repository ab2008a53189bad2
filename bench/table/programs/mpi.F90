! mpi.cpp's measurement through the module mpi, with the same arguments and output, but no floor.
#define WORLD MPI_COMM_WORLD
#define REAL8 MPI_DOUBLE_PRECISION
#define AT_FOUR_SITES(statements) do turn = 1, turns; statements; statements; statements; statements; end do
#define BOTH_WAYS(statements) if (wrapped) then; AT_FOUR_SITES(statements(MPI_)); else; AT_FOUR_SITES(statements(PMPI_)); end if

#define RANK(P) call P/**/Comm_rank(WORLD, rank, e)
#define ALLREDUCE(P) call P/**/Allreduce(out, in, 2, REAL8, MPI_SUM, WORLD, e)
#define NONBLOCKING(P) call P/**/Irecv(in, 4, REAL8, 0, 1, WORLD, request, e); call P/**/Send(out, 2, REAL8, 0, 1, WORLD, e); call P/**/Wait(request, MPI_STATUS_IGNORE, e)
#define IPROBE(P) call P/**/Iprobe(0, 99, WORLD, flag, MPI_STATUS_IGNORE, e)
#define TEST(P) call P/**/Test(never, flag, MPI_STATUS_IGNORE, e)

program mpi_calls
  use mpi
  implicit none
  integer, parameter :: turns = 250, depth = 10
  double precision :: in(4), out(4) = 0
  integer :: never, e, rounds, word
  character(32) :: text

  call MPI_Init(e)
  call MPI_Irecv(in, 0, REAL8, 0, 99, WORLD, never, e)
  call get_command_argument(2, text)
  read (text, *) rounds
  do word = 3, command_argument_count()
    call get_command_argument(word, text)
    call measure(trim(text))
  end do
  call MPI_Cancel(never, e)
  call MPI_Wait(never, MPI_STATUS_IGNORE, e)
  call MPI_Finalize(e)

contains

  recursive subroutine loop(name, wrapped, frames)
    character(*), intent(in) :: name
    logical, intent(in) :: wrapped
    integer, intent(in) :: frames
    integer :: turn, rank, request
    logical :: flag
    if (frames > 1) then
      call loop(name, wrapped, frames - 1)
      return
    end if
    select case (name)
    case ("rank"); BOTH_WAYS(RANK)
    case ("allreduce"); BOTH_WAYS(ALLREDUCE)
    case ("nonblocking"); BOTH_WAYS(NONBLOCKING)
    case ("iprobe"); BOTH_WAYS(IPROBE)
    case ("test"); BOTH_WAYS(TEST)
    end select
  end subroutine

  double precision function time_ns(name, wrapped)
    character(*), intent(in) :: name
    logical, intent(in) :: wrapped
    integer(8) :: start, finish, rate
    integer :: ranks
    call system_clock(start, rate)
    call loop(name, wrapped, depth)
    call MPI_Comm_size(WORLD, ranks, e)
    call system_clock(finish)
    time_ns = 1d9 * (finish - start) / rate / (4 * turns)
  end function

  double precision function median(values)
    double precision, intent(in) :: values(rounds)
    integer :: i
    median = minval(values, [(2 * count(values <= values(i)) > rounds, i = 1, rounds)])
  end function

  subroutine measure(name)
    character(*), intent(in) :: name
    double precision :: bare(rounds), added(rounds)
    integer :: round
    do round = 1, rounds
      bare(round) = time_ns(name, .false.)
      added(round) = time_ns(name, .true.) - bare(round)
    end do
    print '(2a, i10, 2f14.2)', '@ ', name, 4 * turns * rounds, median(bare), median(added)
  end subroutine

end program

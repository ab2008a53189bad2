! Each rank refreshes a table of rates every eighth step, but on a step of its own, so that the
! others wait for it at the next reduction. The fix refreshes on the same step everywhere.
module rates
  implicit none
  integer, parameter :: entries = 2000, iterations = 500, cells = 50000
contains
  subroutine refresh_table(table, temperature)
    real(8), intent(out) :: table(entries)
    real(8), intent(in) :: temperature
    integer :: row, iteration
    do row = 1, entries
      table(row) = 0
      do iteration = 1, iterations
        table(row) = exp(-sqrt(row + table(row)) / (10 * temperature))
      end do
    end do
  end subroutine

  subroutine react(fuel, table)
    real(8), intent(inout) :: fuel(cells)
    real(8), intent(in) :: table(entries)
    integer :: cell
    do cell = 1, cells
      fuel(cell) = fuel(cell) * (1 - 1d-3 * table(1 + mod(cell, entries)))
    end do
  end subroutine
end module

program staggered_tables
  use mpi_f08
  use rates
  implicit none
  integer, parameter :: steps = 480, period = 8
  real(8) :: table(entries), total
  real(8), allocatable :: fuel(:)
  integer :: rank, ranks, step, turn
  character(8) :: variant

  call get_command_argument(1, variant)
  if (variant /= 'slow' .and. variant /= 'fixed') then
    error stop 'the first argument must be slow or fixed'
  end if
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  turn = merge(0, rank * period / ranks, variant == 'fixed')
  allocate (fuel(cells), source=1d0)
  table = 0
  total = cells * ranks
  do step = 1, steps
    if (mod(step, period) == turn) call refresh_table(table, 2 - total / (cells * ranks))
    call react(fuel, table)
    total = sum(fuel)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end do
  if (rank == 0) print *, total
  call MPI_Finalize()
end program

! A radial distribution function. All threads count into one histogram, inside a critical section
! that spans the inner loop. The fix gives each thread a histogram of its own.
module histogram
  implicit none
  integer, parameter :: atoms = 6000, bins = 256, frames = 7
contains
  subroutine count_distances(position, atom, counts)
    real(8), intent(in) :: position(3, atoms)
    integer, intent(in) :: atom
    integer(8), intent(inout) :: counts(0:bins)
    real(8) :: gap(3)
    integer :: other, bin
    do other = 1, atom - 1
      gap = abs(position(:, other) - position(:, atom))
      gap = min(gap, 1 - gap)
      bin = int(sqrt(sum(gap**2)) * bins)
      counts(bin) = counts(bin) + 1
    end do
  end subroutine
end module

program pair_histogram
  use histogram
  implicit none
  real(8) :: position(3, atoms)
  integer(8) :: counts(0:bins)
  integer :: frame, atom
  character(8) :: variant

  call get_command_argument(1, variant)
  if (variant /= 'slow' .and. variant /= 'fixed') then
    error stop 'the first argument must be slow or fixed'
  end if
  call random_init(repeatable=.true., image_distinct=.false.)
  counts = 0
  do frame = 1, frames
    call random_number(position)
    if (variant == 'fixed') then
      !$omp parallel do schedule(dynamic, 16) reduction(+:counts)
      do atom = 2, atoms
        call count_distances(position, atom, counts)
      end do
    else
      !$omp parallel do schedule(dynamic, 16)
      do atom = 2, atoms
        !$omp critical
        call count_distances(position, atom, counts)
        !$omp end critical
      end do
    end if
  end do
  print *, counts(bins / 4)
end program

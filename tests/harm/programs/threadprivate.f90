! Each OpenMP thread has 9.6 MB of its own, which is more than a thread's default stack.
program threadprivate
  implicit none
  real(8), save :: work(1200000)
  !$omp threadprivate(work)
  real(8) :: total
  total = 0
  !$omp parallel num_threads(2) reduction(+:total)
  work = 1
  total = total + sum(work)
  !$omp end parallel
  print '(i0)', nint(total)
end program

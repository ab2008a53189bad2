program phases
  use lagline_regions
  implicit none
  character(16) :: label
  integer :: step
  call lagline_region_begin("solve")
  do step = 0, 5
    write (label, '(a, i1)') "half ", mod(step, 2)
    call lagline_region_begin(label)
    call lagline_region_end()
  end do
  call lagline_region_end()
  print '(a)', "ok"
end program

! Formatted, unformatted and direct-access files, in the working directory.
program units
  implicit none
  double precision :: field(20000) = 1
  integer :: i, number

  open (10, file='text')
  do i = 1, 5000
    write (10, '(I8, F12.4)') i, i*0.5
  end do
  rewind (10)
  read (10, *) number
  close (10)

  open (11, file='binary', form='unformatted')
  write (11) field
  write (11) field(1:100)
  rewind (11)
  read (11) field
  close (11)

  open (12, file='direct', access='direct', recl=800)
  write (12, rec=7) field(1:100)
  close (12)
  print *, number
end program

! Named regions for Lagline, in Fortran 2003. Compile this file with your program. There is nothing
! to link: the routines look for Lagline in the running process, and do nothing if it is not there.
!
!   use lagline_regions
!   call lagline_region_begin("solve")
!   ...
!   call lagline_region_end()
!
! Regions nest, and each ends on the thread that began it.
module lagline_regions
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: lagline_region_begin, lagline_region_end

  interface
    type(c_funptr) function dlsym(handle, name) bind(c, name="dlsym")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function dlerror() bind(c, name="dlerror")
      import
    end function
  end interface

  abstract interface
    subroutine begin_hook(label, length) bind(c)
      import
      character(kind=c_char), intent(in) :: label(*)
      integer(c_size_t), value :: length
    end subroutine

    subroutine end_hook() bind(c)
    end subroutine
  end interface

  ! Threads that look at the same time all find the same.
  logical, volatile, save :: looked = .false.
  type(c_funptr), volatile, save :: begin_address = c_null_funptr, end_address = c_null_funptr

contains

  subroutine look_for_lagline()
    type(c_ptr) :: message
    begin_address = dlsym(c_null_ptr, "lagline_region_begin_v1" // c_null_char)
    end_address = dlsym(c_null_ptr, "lagline_region_end_v1" // c_null_char)
    message = dlerror()
    looked = .true.
  end subroutine

  ! Trailing blanks are no part of the label.
  subroutine lagline_region_begin(label)
    character(len=*), intent(in) :: label
    procedure(begin_hook), pointer :: hook
    if (.not. looked) call look_for_lagline()
    if (.not. c_associated(begin_address)) return
    call c_f_procpointer(begin_address, hook)
    call hook(label, int(len_trim(label), c_size_t))
  end subroutine

  ! Ends this thread's innermost region.
  subroutine lagline_region_end()
    procedure(end_hook), pointer :: hook
    if (.not. looked) call look_for_lagline()
    if (.not. c_associated(end_address)) return
    call c_f_procpointer(end_address, hook)
    call hook()
  end subroutine

end module

! Names a program's phases for iotrace. Compile this file with the program; there is
! nothing to link (before glibc 2.34, add -ldl), and without libiotrace.so the calls do nothing.
!
!   use iotrace
!   call iotrace_region_begin("checkpoint")
!   call write_checkpoint()
!   call iotrace_region_end("checkpoint")
!
! Regions nest, and belong to the thread that begins them. Trailing blanks are dropped.
module iotrace
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: iotrace_region_begin, iotrace_region_end

  interface
    function dlsym(handle, symbol) bind(c, name="dlsym")
      import :: c_ptr, c_funptr, c_char
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: symbol(*)
      type(c_funptr) :: dlsym
    end function
  end interface

  abstract interface
    subroutine marker(name) bind(c)
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
  end interface

  ! Threads may look a function up side by side: they store the same values, in this order.
  type(c_funptr), volatile, save :: found(2) = c_null_funptr
  logical, volatile, save :: looked(2) = .false.

contains

  subroutine iotrace_region_begin(name)
    character(*), intent(in) :: name
    call mark(1, "iotrace_region_begin_v1", name)
  end subroutine

  ! Also ends any region that was left open inside it.
  subroutine iotrace_region_end(name)
    character(*), intent(in) :: name
    call mark(2, "iotrace_region_end_v1", name)
  end subroutine

  recursive subroutine mark(which, symbol, name)
    integer, intent(in) :: which
    character(*), intent(in) :: symbol, name
    type(c_funptr) :: address
    procedure(marker), pointer :: traced
    if (.not. looked(which)) then
      found(which) = dlsym(c_null_ptr, symbol // c_null_char)
      looked(which) = .true.
    end if
    address = found(which)
    if (.not. c_associated(address)) return
    call c_f_procpointer(address, traced)
    call traced(trim(name) // c_null_char)
  end subroutine

end module

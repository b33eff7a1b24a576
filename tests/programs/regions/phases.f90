! Two nested regions, one with a padded name.
include "iotrace.f90"

program phases
  use iotrace
  implicit none
  character(16) :: name = "dump"
  call iotrace_region_begin("step")
  call iotrace_region_begin(name)
  open (10, file="out.txt")
  write (10, *) 1
  close (10)
  call iotrace_region_end("dump")
  call iotrace_region_end("step")
end program

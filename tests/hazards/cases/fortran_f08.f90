! Each rank writes 10 blocks collectively and reads one back, through the Fortran 2008 module.
! mpi: 2
! expect: out.dat mpiio opens=2 writes=20 bytes_written=1280 reads=2 bytes_read=128
! expect: out.dat posix bytes_written=1280
program fortran_f08
  use mpi_f08
  implicit none
  type(MPI_File) :: file
  integer :: rank, step, error, values(16), back(16)
  integer(MPI_OFFSET_KIND) :: offset

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, error)
  call MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, error)
  values = rank + 1
  do step = 0, 9
    offset = (step * 2 + rank) * 64
    call MPI_File_write_at_all(file, offset, values, 16, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_File_read_at(file, offset, back, 16, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  if (any(back /= values)) error stop "read back other values"
  call MPI_File_close(file, error)
  call MPI_Finalize(error)
end program

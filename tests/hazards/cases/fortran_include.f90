! Each rank writes through mpif.h, blocking and not, and rank 0 writes a Fortran unit.
! mpi: 2
! expect: out.dat mpiio opens=2 writes=4 bytes_written=256
! expect: unit.dat posix bytes_written=64
program fortran_include
  implicit none
  include 'mpif.h'
  integer :: file, rank, request, error, values(16), status(MPI_STATUS_SIZE)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, error)
  values = rank
  call MPI_File_seek(file, int(rank * 128, MPI_OFFSET_KIND), MPI_SEEK_SET, error)
  call MPI_File_write_all(file, values, 16, MPI_INTEGER, status, error)
  call MPI_File_iwrite(file, values, 16, MPI_INTEGER, request, error)
  call MPI_Wait(request, status, error)
  call MPI_File_close(file, error)
  if (rank == 0) then
    open(10, file="unit.dat", access="stream")
    write(10) values
    close(10)
  end if
  call MPI_Finalize(error)
end program

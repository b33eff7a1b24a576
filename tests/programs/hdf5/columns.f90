! Writes 40 x 500 doubles in chunks of two values.
program columns
  use hdf5
  implicit none
  integer(hsize_t), parameter :: whole(2) = [40, 500], chunk(2) = [2, 1]
  double precision, save :: values(40, 500) = 1
  integer(hid_t) :: file, space, list, dataset
  integer :: status
  call h5open_f(status)
  call h5fcreate_f("columns.h5", H5F_ACC_TRUNC_F, file, status)
  call h5screate_simple_f(2, whole, space, status)
  call h5pcreate_f(H5P_DATASET_CREATE_F, list, status)
  call h5pset_chunk_f(list, 2, chunk, status)
  call h5dcreate_f(file, "u", H5T_NATIVE_DOUBLE, space, dataset, status, list)
  call h5dwrite_f(dataset, H5T_NATIVE_DOUBLE, values, whole, status)
  if (status /= 0) error stop
  call h5dclose_f(dataset, status)
  call h5fclose_f(file, status)
  call h5close_f(status)
end program

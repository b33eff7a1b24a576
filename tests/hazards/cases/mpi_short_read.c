// Reads past the end of a file, with and without a status, and fails to open another.
// mpi: 1
// expect: out.dat mpiio opens=1 reads=3 bytes_read=96
// expect: missing.dat mpiio opens=0
#include "case.h"

int main(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    MPI_File file = open_together(MPI_COMM_WORLD, "out.dat"), none;
    MPI_Status status;
    char in[1000];
    write_own_part(file, 1);
    MPI_OK(MPI_File_read_at(file, 0, in, sizeof in, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_OK(MPI_File_read_at(file, 32, in, 250, MPI_INT, &status));
    MPI_OK(MPI_File_read_at(file, 500, in, sizeof in, MPI_BYTE, &status));
    CHECK(MPI_File_open(MPI_COMM_WORLD, "missing.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &none) != MPI_SUCCESS);
    MPI_OK(MPI_File_close(&file));
    return MPI_Finalize();
}

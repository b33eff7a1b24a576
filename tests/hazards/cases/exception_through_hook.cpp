// An MPI error handler throws through a hooked call. The calls after it are still the program's.
// mpi: 1 mpich
// expect: out.dat mpiio writes=3 bytes_written=3
#include <mpi.h>

#include <stdexcept>

static void raise(MPI_File *, int *, ...) { throw std::runtime_error("MPI-IO"); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_File file;
    MPI_Errhandler handler;
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_create_errhandler(raise, &handler);
    MPI_File_set_errhandler(file, handler);
    int caught = 0;
    for (int i = 0; i < 20; i++) {
        try {
            MPI_File_write_at(file, i - 17, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    MPI_File_close(&file);
    return MPI_Finalize() || caught != 17;
}

// Opens files on split, reversed, duplicated and single-rank communicators, whose handles get reused.
// mpi: 2
// expect: split?.dat mpiio opens=6 writes=6
// expect: reversed.dat mpiio opens=6 writes=6
// expect: self.dat mpiio opens=6 writes=6
#include "case.h"

static void write_once(MPI_Comm comm, const char *name) {
    MPI_File file = open_together(comm, name);
    MPI_OK(MPI_File_write_at_all(file, world_rank() * BLOCK, block, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_OK(MPI_File_close(&file));
    MPI_OK(MPI_Barrier(comm));
    MPI_OK(MPI_Comm_free(&comm));
}

int main(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    for (int i = 0; i < 3; i++) {
        MPI_Comm comm;
        MPI_OK(MPI_Comm_split(MPI_COMM_WORLD, world_rank(), 0, &comm));
        write_once(comm, world_rank() ? "split1.dat" : "split0.dat");
        MPI_OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &comm));
        write_once(comm, "reversed.dat");
        MPI_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
        write_once(comm, "self.dat");
    }
    return MPI_Finalize();
}

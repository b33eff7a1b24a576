// Writes before MPI_Init, after MPI_Finalize, and in a callback that MPI_Finalize runs.
// mpi: 2
// expect: log.dat posix opens=2 writes=6
// expect: out.dat mpiio opens=2 writes=6
#include "case.h"

static MPI_File file;
static MPI_Offset mine;

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    for (int i = 0; i < 3; i++) MPI_OK(MPI_File_write_at(file, mine, block, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    return MPI_File_close(&file);
}

int main(int argc, char **argv) {
    int log = open_append("log.dat"), key;
    write_blocks(log, 1);
    MPI_OK(MPI_Init(&argc, &argv));
    file = open_together(MPI_COMM_WORLD, "out.dat");
    mine = world_rank() * BLOCK;
    MPI_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL));
    MPI_OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    MPI_OK(MPI_Finalize());
    write_blocks(log, 2);
    return 0;
}

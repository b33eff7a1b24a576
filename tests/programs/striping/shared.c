/* `shared FILE HEADER`: after a header of that size, ranks write 32 alternate pieces of 1 MiB each. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static char piece[1 << 20];
    int rank, ranks;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file)) return 1; /* the open */
    for (int i = 0; i < 32; i++) {
        MPI_Offset at = atoi(argv[2]) + (MPI_Offset)(i * ranks + rank) * sizeof piece;
        MPI_File_write_at(file, at, piece, sizeof piece, MPI_BYTE, MPI_STATUS_IGNORE); /* the write */
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}

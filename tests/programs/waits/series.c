// Two ranks write one small file after another, in pieces that interleave, until rank 0 has had a
// second of CPU time.
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { PIECES = 100000, PIECE = 8 };
static char data[PIECES * PIECE];

int main(int argc, char **argv) {
    int rank;
    MPI_Datatype every_other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(PIECES, PIECE, 2 * PIECE, MPI_BYTE, &every_other);
    MPI_Type_commit(&every_other);
    clock_t start = clock();
    for (int step = 0, more = 1; more; step++) {
        char name[32];
        MPI_File file;
        sprintf(name, "step%d.dat", step);
        MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_set_view(file, rank * PIECE, MPI_BYTE, every_other, "native", MPI_INFO_NULL);
        MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
        more = step < 2 || clock() - start < CLOCKS_PER_SEC;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}

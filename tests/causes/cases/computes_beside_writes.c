// Each step's output is written with MPI_File_iwrite_at while the next step is computed.
// Cured: there are fewer steps.
// Expected: the time for which a request is in flight is computing, unless the rank waits for it.
// mpi: 2 mpich openmpi
// rule: none
// part: computing
// absent-words: slow
#include "now.h"
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 1 << 20 };

int main(int argc, char **argv) {
    static char values[SIZE];
    int rank, ranks;
    MPI_File file;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_open(MPI_COMM_WORLD, "out.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    double t = now();
    for (long step = 0; step < (strcmp(argv[1], "bad") ? 6 : 12); step++) {
        MPI_File_iwrite_at(file, (step * ranks + rank) * SIZE, values, SIZE, MPI_BYTE, &request);
        compute(0.1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    if (!rank) printf("elapsed %.3f\n", now() - t);
    MPI_Finalize();
}

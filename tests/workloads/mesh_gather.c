/* A mesh library's start-up, in which every rank learns every other rank's node numbers.
 *
 *   mpicc -O2 mesh_gather.c -o mesh_gather
 *   mpirun -n RANKS mesh_gather loop|once
 *
 * loop   for each patch, one MPI_Allgatherv per rank, to which only that rank brings data
 * once   one MPI_Allgatherv for everything
 *
 * Both print the same sum of what was gathered.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATCHES = 50000, NODES = 4, MINE = PATCHES * NODES };

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 2 || (strcmp(argv[1], "loop") && strcmp(argv[1], "once"))) {
        if (rank == 0) fputs("usage: mesh_gather loop|once\n", stderr);
        MPI_Finalize();
        return 2;
    }
    static int mine[MINE];
    int *all = calloc(ranks, sizeof mine), counts[ranks], starts[ranks];
    for (int i = 0; i < MINE; i++) mine[i] = rank * MINE + i;
    for (int owner = 0; owner < ranks; owner++) counts[owner] = 0, starts[owner] = owner * MINE;

    if (!strcmp(argv[1], "once")) {
        for (int owner = 0; owner < ranks; owner++) counts[owner] = MINE;
        MPI_Allgatherv(mine, MINE, MPI_INT, all, counts, starts, MPI_INT, MPI_COMM_WORLD);
    } else {
        for (int at = 0; at < MINE; at += NODES)
            for (int owner = 0; owner < ranks; owner++) {
                counts[owner] = NODES;
                MPI_Allgatherv(mine + at, counts[rank], MPI_INT, all + at, counts, starts, MPI_INT,
                               MPI_COMM_WORLD);
                counts[owner] = 0;
            }
    }

    long sum = 0;
    for (long i = 0; i < (long)ranks * MINE; i++) sum += all[i];
    if (rank == 0) printf("%ld\n", sum);
    free(all);
    MPI_Finalize();
    return 0;
}

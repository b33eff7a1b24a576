/* Jobs with nothing wrong, which must raise no alarm.
 *
 *   mpirun -n RANKS healthy files   each rank writes checkpoints to a file of its own
 *   mpirun -n RANKS healthy log     the ranks compute, and flush a line of log in every step
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 4 << 20 };

static void require(int holds) {
    if (!holds) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void write_checkpoints(const char *path) {
    char *data = memset(malloc(BLOCK), 1, BLOCK);
    int fd = open(path, O_CREAT | O_WRONLY, 0600);
    for (int step = 0; step < 4; step++) {
        for (int block = 0; block < 4; block++) require(write(fd, data, BLOCK) == BLOCK);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    require(close(fd) == 0);
    free(data);
}

static void compute_and_log(const char *path) {
    FILE *log = fopen(path, "w");
    require(log != NULL);
    for (int step = 0; step < 500; step++) {
        double until = MPI_Wtime() + 1e-3, mine = step, residual;
        while (MPI_Wtime() < until) mine *= 0.999;
        MPI_Allreduce(&mine, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        fprintf(log, "step %d residual %g\n", step, residual);
        fflush(log);
    }
    fclose(log);
}

int main(int argc, char **argv) {
    int rank;
    char path[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(argc == 2);
    snprintf(path, sizeof path, "%s.%d", argv[1], rank);
    if (!strcmp(argv[1], "files")) write_checkpoints(path);
    else compute_and_log(path);
    MPI_Finalize();
    return 0;
}

/* A job that can be held half way.
 *
 *   gated FILE WRITES [GATE]
 *
 * Each rank makes WRITES writes of 100 bytes, and rank 0 then makes the folder FILE.half. They wait
 * until GATE exists, and write as much again. With the GATE "die" the last rank is killed instead. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_some(int fd, int writes) {
    static const char data[100];
    for (int i = 0; i < writes; i++)
        if (write(fd, data, sizeof data) != sizeof data) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int fd = open(argv[1], O_WRONLY | O_CREAT, 0600), writes = atoi(argv[2]);
    write_some(fd, writes);

    char half[4096];
    snprintf(half, sizeof half, "%s.half", argv[1]);
    if (rank == 0) mkdir(half, 0700);
    if (argc > 3 && !strcmp(argv[3], "die") && rank == ranks - 1) raise(SIGKILL);
    while (argc > 3 && access(argv[3], F_OK)) usleep(5000);

    write_some(fd, writes);
    close(fd);
    MPI_Finalize();
    return 0;
}

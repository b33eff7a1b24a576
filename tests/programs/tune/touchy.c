/* A preload that makes a run with hints go wrong in the way that TOUCHY names, on rank 1. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(const char *way) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 1 && getenv("IOTRACE_HINTS") && !strcmp(getenv("TOUCHY"), way);
}

static void fail_at_exit(void) {
    _exit(1);
}

int MPI_File_write_all(MPI_File file, const void *data, int count, MPI_Datatype type, MPI_Status *status) {
    if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 1);
    if (is("exit")) atexit(fail_at_exit);
    if (is("kill")) raise(SIGKILL);
    if (is("flip")) *(char *)data = 42;
    if (is("fail")) MPI_File_write_at(file, -1, data, 1, type, status);
    return PMPI_File_write_all(file, data, is("skimp") ? count / 2 : count, type, status);
}

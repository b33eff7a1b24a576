// Is linked with a serial stand-in for MPI, whose handles the tracer must pass on without a look.
// library: yes
// expect: out.dat posix writes=1
// expect: out.dat mpiio opens=0
#include "case.h"

int MPI_Init(int *, char ***), MPI_Barrier(long), MPI_Finalize(void);
int MPI_File_open(long, const char *, int, long, int *);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) { return !argc || !argv; }
int MPI_Barrier(long comm) { return comm != 0x123456789; }
int MPI_Finalize(void) { return 0; }

int MPI_File_open(long comm, const char *name, int mode, long info, int *file) {
    *file = open_append(name);
    return comm + mode + info != 6;
}
#else
int main(int argc, char **argv) {
    int file;
    CHECK(MPI_Init(&argc, &argv) == 0 && MPI_File_open(1, "out.dat", 2, 3, &file) == 0);
    write_blocks(file, 1);
    return MPI_Barrier(0x123456789) || MPI_Finalize();
}
#endif

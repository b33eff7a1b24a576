// What a tracer adds to message calls: messages KIND CALLS, on one rank. KIND is send, isend, sparse,
// test, iprobe or testany. It times the calls as the program makes them and by their addresses in
// the MPI library, in turns, and ends its output with the time of a bare call and `extra_ns N`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TURNS = 201, MANY = 512 };
#define EACH(x) x(Send) x(Recv) x(Isend) x(Irecv) x(Wait) x(Test) x(Iprobe) x(Testany)
#define FIELD(name) __typeof__(MPI_##name) *name;
#define HOOKED(name) .name = MPI_##name,
#define BARE(name) .name = dlsym(library, "PMPI_" #name),
typedef struct { EACH(FIELD) } Calls;

static MPI_Request pending[MANY];
static int word, got;

// Spins, and takes that time out of the stretch that began at `start`.
static void pause_us(int length, double *start) {
    double from = MPI_Wtime(), now;
    while ((now = MPI_Wtime()) < from + length * 1e-6) continue;
    *start += now - from;
}

// Returns the nanoseconds for each call.
static double run(const Calls *mpi, const char *kind, long count) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request first, second;
    int done, index, each = 1;
    double start = MPI_Wtime();
    if (!strcmp(kind, "send"))
        for (long i = 0; i < count; i++, each = 3) {
            mpi->Irecv(&got, 1, MPI_INT, 0, 0, world, &first);
            mpi->Send(&word, 1, MPI_INT, 0, 0, world);
            mpi->Wait(&first, MPI_STATUS_IGNORE);
        }
    else if (!strcmp(kind, "isend"))
        for (long i = 0; i < count; i++, each = 3) {
            mpi->Isend(&word, 1, MPI_INT, 0, 0, world, &second);
            mpi->Recv(&got, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
            mpi->Wait(&second, MPI_STATUS_IGNORE);
        }
    else if (!strcmp(kind, "sparse"))
        for (long i = 0; i < count; i++, each = 3) {
            // Pauses keep these from being a flood.
            if (i % 10 == 0) pause_us(10, &start);
            mpi->Irecv(&got, 1, MPI_INT, 0, 0, world, &first);
            mpi->Send(&word, 1, MPI_INT, 0, 0, world);
            mpi->Wait(&first, MPI_STATUS_IGNORE);
        }
    else if (!strcmp(kind, "test"))
        for (long i = 0; i < count; i++) mpi->Test(pending, &done, MPI_STATUS_IGNORE);
    else if (!strcmp(kind, "iprobe"))
        for (long i = 0; i < count; i++) mpi->Iprobe(0, 2, world, &done, MPI_STATUS_IGNORE);
    else
        for (long i = 0; i < count; i++) mpi->Testany(MANY, pending, &index, &done, MPI_STATUS_IGNORE);
    return (MPI_Wtime() - start) * 1e9 / (count * each);
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Dl_info place;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Wtime"), &place);
    void *library = dlopen(place.dli_fname, RTLD_NOW);
    Calls hooked = {EACH(HOOKED)}, bare = {EACH(BARE)};
    int is_testany = !strcmp(argv[1], "testany"), waiting = is_testany ? MANY - 1 : !strcmp(argv[1], "test");
    for (int i = 0; i < waiting; i++) MPI_Irecv(&got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, pending + i);
    MPI_File file;
    MPI_Request write;
    if (is_testany) {
        // A write ends too soon, so the tracer is left expecting a request that never does: the
        // write is completed past it, and its handle goes to a request of the same kind.
        MPI_File_open(MPI_COMM_SELF, argv[3], MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
        MPI_File_iwrite_at(file, 0, &word, 1, MPI_INT, &write);
        MPI_Request handle = write;
        bare.Wait(&write, MPI_STATUS_IGNORE);
        bare.Irecv(&got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, pending + waiting++);
        if (pending[MANY - 1] != handle) return fputs("the handle was not used again\n", stderr), 1;
    }
    double plain[TURNS], extra[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        plain[turn] = run(&bare, argv[1], atol(argv[2]) / TURNS);
        extra[turn] = run(&hooked, argv[1], atol(argv[2]) / TURNS) - plain[turn];
    }
    qsort(plain, TURNS, sizeof *plain, by_value);
    qsort(extra, TURNS, sizeof *extra, by_value);
    printf("bare_ns %.1f extra_ns %.1f\n", plain[TURNS / 2], extra[TURNS / 2]);
    for (int i = 0; i < waiting; i++) MPI_Send(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    MPI_Waitall(waiting, pending, MPI_STATUSES_IGNORE);
    if (is_testany) MPI_File_close(&file);
    return MPI_Finalize();
}

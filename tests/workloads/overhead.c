/* What a tracer adds to one kind of call.
 *
 *   mpicc -O2 overhead.c -o overhead
 *   overhead clock|fprintf|pipe|mpiio|barrier|allreduce DIR CALLS
 *
 * Blocks of calls that a preloaded tracer sees alternate with blocks that it
 * does not, so drift in the machine's speed cancels. Prints the mean
 * difference per call; subtract that of an untraced run. `clock` traces
 * nothing: it puts two cycle-counter reads around a write, the least that a
 * tracer of single calls can cost.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 64, SLOTS = 16384, BLOCK = 500 };

static char data[SIZE];
static int fd, ends[2];
static FILE *stream;
static MPI_File file;
static volatile unsigned long sink;

/* Index 0 goes through the tracer, and index 1 straight to the library. */
static void *printers[2], *readers[2], *barriers[2], *reducers[2], *callers[2];

static unsigned long cycles(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    unsigned long count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

static double now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static void raw_write(long i) { ((long (*)(long, ...))callers[1])(SYS_pwrite64, fd, data, SIZE, i % SLOTS * SIZE); }

static void step_clock(int bare, long i) {
    if (bare) return raw_write(i);
    unsigned long start = cycles();
    raw_write(i);
    sink = cycles() - start;
}

static void step_fprintf(int bare, long i) {
    ((int (*)(FILE *, const char *, ...))printers[bare])(stream, "step %9ld done\n", i);
}

static void step_pipe(int bare, long i) {
    (void)i;
    ((ssize_t (*)(int, void *, size_t))readers[bare])(ends[0], data, 0);
}

static void step_mpiio(int bare, long i) {
    if (bare) return raw_write(i);
    MPI_File_write_at(file, i % SLOTS * SIZE, data, SIZE, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void step_barrier(int bare, long i) {
    (void)i;
    ((int (*)(MPI_Comm))barriers[bare])(MPI_COMM_WORLD);
}

static void step_allreduce(int bare, long i) {
    long sum;
    typedef int Reduce(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
    ((Reduce *)reducers[bare])(&i, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

/* `neighbour` is a function of the same library that no tracer hooks. */
static void find(void *pair[2], const char *name, const char *neighbour) {
    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, neighbour), &library);
    pair[0] = dlsym(RTLD_DEFAULT, name);
    pair[1] = dlsym(dlopen(library.dli_fname, RTLD_LAZY), name);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*step)(int, long);
    } modes[] = {{"clock", step_clock}, {"fprintf", step_fprintf}, {"pipe", step_pipe},
                 {"mpiio", step_mpiio}, {"barrier", step_barrier}, {"allreduce", step_allreduce}};
    void (*step)(int, long) = NULL;
    for (size_t i = 0; argc == 4 && i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) step = modes[i].step;
    if (!step) {
        fputs("usage: overhead clock|fprintf|pipe|mpiio|barrier|allreduce DIR CALLS\n", stderr);
        return 2;
    }
    char binary[4096], text[4096];
    snprintf(binary, sizeof binary, "%s/overhead.dat", argv[2]);
    snprintf(text, sizeof text, "%s/overhead.txt", argv[2]);
    MPI_Init(&argc, &argv);
    find(printers, "fprintf", "qsort"), find(readers, "read", "qsort"), find(callers, "syscall", "qsort");
    find(barriers, "MPI_Barrier", "PMPI_Wtime"), find(reducers, "MPI_Allreduce", "PMPI_Wtime");
    fd = open(binary, O_CREAT | O_WRONLY, 0600);
    stream = fopen(text, "w");
    if (fd < 0 || !stream || pipe(ends) || ftruncate(fd, SLOTS * SIZE)) return 1;
    MPI_File_open(MPI_COMM_SELF, binary, MPI_MODE_WRONLY, MPI_INFO_NULL, &file);

    long calls = atol(argv[3]);
    double spent[2] = {0, 0};
    for (long done = 0; done < calls; done += BLOCK) {
        for (int bare = 0; bare < 2; bare++) {
            double start = now_ns();
            for (long i = done; i < done + BLOCK && i < calls; i++) step(bare, i);
            spent[bare] += now_ns() - start;
        }
    }
    printf("seen_ns %.1f bare_ns %.1f extra_ns %.1f\n", spent[0] / calls, spent[1] / calls, (spent[0] - spent[1]) / calls);
    MPI_File_close(&file);
    fclose(stream);
    unlink(binary), unlink(text);
    return MPI_Finalize();
}

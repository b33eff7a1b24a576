// Spends its time in one way that no traced call shows, and prints how long that took.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define MUST(holds) ((holds) ? (void)0 : (perror(#holds), exit(2)))
enum { PAGE = 4096, BLOCK = 1 << 20 };

static long amount;
static int out;
static unsigned char noise[BLOCK];

static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void compute(double time) {
    for (double until = seconds(CLOCK_THREAD_CPUTIME_ID) + time; seconds(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (volatile int i = 0; i < 50000; i++) {}
}

static void *computes(void *micros) {
    compute((long)micros * 1e-6);
    pthread_exit(NULL);
}

static void *compresses(void *writes) {
    unsigned char *packed = malloc(2 * BLOCK);
    for (long i = 0; i < amount; i++) {
        uLongf size = 2 * BLOCK;
        MUST(compress(packed, &size, noise, BLOCK) == Z_OK);
        if (writes) MUST(write(out, packed, size) > 0);
    }
    return packed;
}

static void in_threads(int count, void *(*work)(void *), void *argument) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++) MUST(!pthread_create(&threads[i], NULL, work, argument));
    for (int i = 0; i < count; i++) MUST(!pthread_join(threads[i], NULL));
}

// With no reading ahead, each page that is touched takes one major fault.
static char *cold_mapping(const char *name, long pages) {
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    for (long page = 0; page < pages; page += BLOCK / PAGE) MUST(write(file, noise, BLOCK) == BLOCK);
    MUST(!fsync(file) && !posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    char *start = mmap(NULL, pages * PAGE, PROT_READ, MAP_SHARED, file, 0);
    MUST(start != MAP_FAILED && !madvise(start, pages * PAGE, MADV_RANDOM) && !close(file));
    return start;
}

__attribute__((noipa)) void *touch(void *start) {
    long sum = 0;
    for (long page = 0; page < amount; page++) sum += ((volatile char *)start)[page * PAGE];
    return (void *)sum;
}

// Changes one page before each sync of a whole mapping. The last two calls write nothing to a file.
static void syncs(void) {
    int file = open("store.dat", O_RDWR | O_CREAT, 0644);
    MUST(!ftruncate(file, BLOCK));
    char *start = mmap(NULL, BLOCK, PROT_WRITE, MAP_SHARED, file, 0);
    MUST(start != MAP_FAILED && !close(file));
    pid_t child = fork();
    for (long i = 0; i < amount; i++) {
        start[i * PAGE] = 1;
        MUST(!msync(start, BLOCK, MS_SYNC));
    }
    if (!child) _exit(0);
    MUST(wait(NULL) > 0 && !msync(start, BLOCK, MS_ASYNC));
    MUST(!msync(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE, MS_SYNC));
}

int main(int argc, char **argv) {
    MUST(argc == 3);
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
#endif
    amount = atol(argv[2]);
    for (int i = 0; i < BLOCK; i++) noise[i] = rand() % 16;
    out = open("out.dat", O_WRONLY | O_CREAT, 0644);
    char *table = strstr(argv[1], "faults") ? cold_mapping("table.dat", amount) : NULL;
    if (table) cold_mapping("unused.dat", 256);
    double start = seconds(CLOCK_MONOTONIC);

#define IS(name) (!strcmp(argv[1], name))
    if (IS("sleeps")) {
        compute(0.1);
        usleep(amount * 1000);
    } else if (IS("pool")) {
        in_threads(amount, computes, (void *)(400000 / amount));
    } else if (IS("tasks")) {
        for (long i = 0; i < amount; i++) in_threads(1, computes, (void *)(400000 / amount));
    } else if (IS("compresses") || IS("compresses-silently")) {
        in_threads(2, compresses, IS("compresses") ? &out : NULL);
    } else if (IS("compresses-beside")) {
        pthread_t thread;
        MUST(!pthread_create(&thread, NULL, compresses, &out));
        while (pthread_tryjoin_np(thread, NULL)) compute(0.001);
    } else if (IS("faults")) {
        touch(table);
    } else if (IS("faults-in-a-thread")) {
        in_threads(1, touch, table);
    } else if (IS("faults-in-a-child")) {
        if (!fork()) touch(table), _exit(0);
        MUST(wait(NULL) > 0);
    } else if (IS("compresses-for-main")) {
        in_threads(2, compresses, NULL);
        for (long i = 0; i < amount; i++) MUST(write(out, noise, BLOCK) == BLOCK);
    } else if (IS("compresses-late")) {
        // Samples become rarer after 4 s, so the compression begins right after that.
        for (int step = 0; step < 83; step++) compute(0.05), MUST(write(out, noise, 1) == 1);
        compresses(&out);
    } else if (IS("syncs")) {
        syncs();
    } else {
        return 2;
    }

    printf("elapsed %.3f cpu %.3f\n", seconds(CLOCK_MONOTONIC) - start, seconds(CLOCK_PROCESS_CPUTIME_ID));
    if (table) MUST(!munmap(table, amount * PAGE));
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}

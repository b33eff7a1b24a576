// 600 threads with the smallest stack open a file and write to it while all are alive.
// expect: out.dat posix opens=600 writes=12000 bytes_written=768000
#include "case.h"
#include <limits.h>

enum { THREADS = 600 };
static pthread_barrier_t all;

static void *worker(void *unused) {
    int fd = open_append("out.dat");
    write_blocks(fd, 10);
    pthread_barrier_wait(&all);
    write_blocks(fd, 10);
    CHECK(close(fd) == 0);
    return unused;
}

int main(void) {
    CHECK(pthread_barrier_init(&all, NULL, THREADS) == 0);
    run_threads(THREADS, PTHREAD_STACK_MIN, worker);
    return 0;
}

// Starts 5,000 threads, ten at a time. Each writes once, and once more as its storage is torn down.
// expect: out.dat posix writes=10000 bytes_written=640000
#include "case.h"

static int fd;
static pthread_key_t key;

static void tear_down(void *unused) {
    (void)unused;
    write_blocks(fd, 1);
}

static void *worker(void *unused) {
    CHECK(pthread_setspecific(key, &fd) == 0);
    write_blocks(fd, 1);
    return unused;
}

int main(void) {
    fd = open_append("out.dat");
    CHECK(pthread_key_create(&key, tear_down) == 0);
    for (int round = 0; round < 500; round++) run_threads(10, 0, worker);
    return 0;
}

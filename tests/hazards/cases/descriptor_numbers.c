// Puts a file on every small number in turn, while another thread stats and keeps delivering.
// expect: mine.dat posix opens=1 writes=0
// expect: out.dat posix writes=1000000 stats=10000
#include "case.h"

static volatile int done;

static void *worker(void *fd) {
    struct stat status;
    for (int i = 0; i < 1000000; i++) {
        CHECK(pwrite(*(int *)fd, block, 1 + i % 7, i % 1000) > 0);
        CHECK(i % 100 || stat("out.dat", &status) == 0);
    }
    done = 1;
    return NULL;
}

int main(void) {
    int out = creat("out.dat", 0644), mine = open("mine.dat", O_RDWR | O_CREAT, 0644);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, worker, &out) == 0);
    while (!done) {
        for (int number = mine + 1; number < 64; number++) CHECK(dup2(mine, number) == number);
        for (int number = mine + 1; number < 64; number++) CHECK(close(number) == 0);
    }
    return pthread_join(thread, NULL);
}

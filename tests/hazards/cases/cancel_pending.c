// With a cancellation pending, makes enough stats for a delivery. No stat is a cancellation point.
// expect: out.dat posix stats=300001
#include "case.h"

static int fd, passed;

static void *worker(void *unused) {
    struct stat status;
    CHECK(pthread_cancel(pthread_self()) == 0 && stat("out.dat", &status) == 0);
    for (int i = 0; i < 300000; i++) CHECK(fstat(fd, &status) == 0);
    passed = 1;
    CHECK(fsync(fd) == 1);
    return unused;
}

int main(void) {
    fd = open_append("out.dat");
    run_threads(1, 0, worker);
    return !passed;
}

// A timer's handler jumps out of a loop of writes 500 times, so also out of the tracer's code.
// expect: after.dat posix writes=1000 bytes_written=64000
#include "case.h"
#include <setjmp.h>
#include <sys/time.h>

static sigjmp_buf again;
static volatile int jumps;

static void jump(int number) { siglongjmp(again, number); }

int main(void) {
    int fd = creat("loop.dat", 0644);
    CHECK(pwrite(fd, block, BLOCK, 0) == BLOCK && signal(SIGALRM, jump) != SIG_ERR);
    sigsetjmp(again, 1);
    if (jumps++ < 500) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL) == 0);
        for (;;) CHECK(pwrite(fd, block, BLOCK, 0) == BLOCK);
    }
    write_blocks(open_append("after.dat"), 1000);
    return 0;
}

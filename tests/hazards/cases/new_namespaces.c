// A new user namespace is refused to a process with threads, and a new pid namespace ends with its
// first process. Each child asks for both straight after a delivery.
// env: IOTRACE_INTERVAL=0.001
// expect: out.dat posix writes=400
#include "case.h"
#include <sched.h>

int main(void) {
    int fd = open_append("out.dat");
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0) {
            write_blocks(fd, 1), usleep(1000), write_blocks(fd, 1);
            CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
            write_blocks(fd, 1), usleep(1000), write_blocks(fd, 1);
            pid_t first = fork();
            if (first == 0) _exit(getpid() != 1);
            wait_for(first, 0);
            _exit(0);
        }
        wait_for(child, 0);
    }
    return 0;
}

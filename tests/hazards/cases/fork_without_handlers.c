// Forks by a raw system call, which runs no fork handler. The child leaves by quick_exit.
// expect: out.dat posix writes=7 bytes_written=448
#include "case.h"
#include <sys/syscall.h>

int main(void) {
    int fd = open_append("out.dat");
    write_blocks(fd, 1);
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        write_blocks(fd, 2);
        quick_exit(0);
    }
    wait_for(child, 0);
    write_blocks(fd, 4);
    return 0;
}

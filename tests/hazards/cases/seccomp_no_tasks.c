// A program forbids itself to start processes and threads, as qemu can, and is traced all the same.
// expect: out.dat posix writes=300000
#include "case.h"
#include "seccomp.h"

int main(void) {
    forbid(SYS_clone);
    forbid(SYS_clone3);
    int fd = creat("out.dat", 0644);
    for (int i = 0; i < 300000; i++) CHECK(pwrite(fd, block, 1, 0) == 1);
    return 0;
}

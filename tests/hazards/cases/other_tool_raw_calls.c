// Another library stands in for `write`, and carries it out through `syscall`. That is one call.
// library: yes
// expect: out.dat posix writes=7 bytes_written=448
#include "case.h"
#include <sys/syscall.h>

#ifdef LIBRARY
ssize_t write(int fd, const void *data, size_t size) {
    volatile long written = syscall(SYS_write, fd, data, size);
    return written;
}

// The compiler makes this one a jump.
ssize_t pwrite(int fd, const void *data, size_t size, off_t at) { return syscall(SYS_pwrite64, fd, data, size, at); }
#else
int main(void) {
    int fd = open_append("out.dat");
    write_blocks(fd, 4);
    CHECK(pwrite(fd, block, BLOCK, 0) == BLOCK);
    for (int i = 0; i < 2; i++) CHECK(syscall(SYS_write, fd, block, BLOCK) == BLOCK);
    return 0;
}
#endif

// Closes files by a raw system call, and reuses their numbers for a socket and another file.
// expect: first.dat posix writes=2
// expect: second.dat posix writes=4
#include "case.h"
#include <sys/socket.h>
#include <sys/syscall.h>

int main(void) {
    int fd = open_append("first.dat"), ends[2];
    write_blocks(fd, 2);
    CHECK(syscall(SYS_close, fd) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == fd);
    write_blocks(fd, 3);
    CHECK(syscall(SYS_close, fd) == 0);
    CHECK(syscall(SYS_openat, AT_FDCWD, "second.dat", O_WRONLY | O_CREAT, 0644) == fd);
    write_blocks(fd, 4);
    return 0;
}

// A name that is opened over and over becomes a pipe, then a link, and later a link to another file.
// expect: log posix opens=100 writes=100
// expect: a posix opens=100 writes=100
// expect: b posix opens=1 writes=1
#include "case.h"
#include <sys/syscall.h>

static void append(int times) {
    while (times-- > 0) {
        int fd = open_append("log");
        write_blocks(fd, 1);
        CHECK(close(fd) == 0);
    }
}

int main(void) {
    append(100);
    CHECK(unlink("log") == 0 && mkfifo("log", 0644) == 0);
    int pipe = open("log", O_RDWR);
    write_blocks(pipe, 1);
    CHECK(close(pipe) == 0 && unlink("log") == 0 && symlink("a", "log") == 0);
    append(100);
    // No hook sees these, as none would see another process.
    CHECK(syscall(SYS_unlinkat, AT_FDCWD, "log", 0) == 0 && syscall(SYS_symlinkat, "b", AT_FDCWD, "log") == 0);
    append(1);
    return unlink("log");
}

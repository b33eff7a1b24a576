// Passes bad pointers, descriptors and paths, which the kernel refuses, and prints its answers.
// flags: -O0 -w
// expect: out.dat posix opens=1 writes=1 bytes_written=0
#include "case.h"
#include <sys/uio.h>

#define SHOW(call) (errno = 0, result = (call), printf("%s: %ld %d\n", #call, result, errno))

int main(void) {
    static char long_path[100000];
    char *bad = (char *)8;
    struct stat status;
    long result;
    int fd = creat("out.dat", 0644);
    memset(long_path, 'x', sizeof long_path - 1);
    SHOW(open(bad, O_RDONLY)), SHOW(open(NULL, O_RDONLY)), SHOW(open("", O_RDONLY)), SHOW(open(long_path, O_RDONLY));
    SHOW(open(bad, O_TMPFILE | O_RDONLY)), SHOW(openat(-5, "x", O_RDONLY)), SHOW(openat(fd, "x", O_RDONLY));
    SHOW(stat(bad, &status)), SHOW(stat("out.dat", (void *)bad)), SHOW(unlink(bad)), SHOW(mkdir(bad, 0));
    SHOW(rename(bad, "x")), SHOW(truncate("out.dat", -1)), SHOW(ftruncate(fd, -1));
    SHOW(write(fd, bad, 1)), SHOW(writev(fd, (void *)bad, 1)), SHOW(pwrite(fd, block, 1, -1));
    SHOW(write(1 << 30, block, 1)), SHOW(close(-1)), SHOW(fsync(AT_FDCWD)), SHOW(dup2(-1, 9)), SHOW(pipe((void *)bad));
    SHOW(execv(bad, (char *[]){"x", NULL})), SHOW(copy_file_range(fd, (void *)bad, fd, NULL, 1, 0));
    SHOW(write(fd, block, 0));
    return 0;
}

// Reaches one file by a link, a linked folder, dots, an absolute path and /proc.
// expect: real/out.dat posix opens=6 writes=6 stats=2
#include "case.h"

int main(void) {
    CHECK(mkdir("real", 0755) == 0 && symlink("real", "alias") == 0);
    int fd = open_append("real/out.dat");
    write_blocks(fd, 1);
    CHECK(symlink("real/out.dat", "link.dat") == 0);
    char absolute[4096], by_number[64];
    CHECK(realpath("real/out.dat", absolute));
    snprintf(by_number, sizeof by_number, "/proc/self/fd/%d", fd);
    const char *names[] = {"link.dat", "alias/out.dat", "./real/../real//out.dat", absolute, by_number};
    for (int i = 0; i < 5; i++) write_blocks(open_append(names[i]), 1);
    struct stat status;
    return stat("link.dat", &status) || lstat("alias/./out.dat", &status);
}

// A loop of like writes goes on in a vfork child, on another file, and then in a forked child.
// expect: parent.dat posix opens=1 writes=4000 bytes_written=256000
// expect: child.dat posix opens=1 writes=1 bytes_written=64
#include "case.h"

static long next;

static void loop(int fd, int calls) {
    for (int i = 0; i < calls; i++) CHECK(pwrite(fd, block, BLOCK, BLOCK * next++) == BLOCK);
}

int main(void) {
    int fd = open("parent.dat", O_CREAT | O_WRONLY, 0600);
    int other = open("child.dat", O_CREAT | O_WRONLY, 0600);
    CHECK(fd >= 0 && other >= 0);
    loop(fd, 1000);
    pid_t child = vfork();
    if (child == 0) {
        dup2(other, fd);
        loop(fd, 1);
        _exit(0);
    }
    wait_for(child, 0);
    loop(fd, 1000);
    if ((child = fork()) == 0) {
        loop(fd, 1000);
        _exit(0);
    }
    loop(fd, 1000);
    wait_for(child, 0);
    return 0;
}

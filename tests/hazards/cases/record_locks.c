// Holds a record lock while it stats, renames and writes the file. A child must still see the lock.
// expect: out.dat posix opens=1 writes=300000 stats=1
#include "case.h"
#include <sys/file.h>

int main(void) {
    int fd = open("out.dat", O_RDWR | O_CREAT, 0644);
    struct flock lock = {.l_type = F_WRLCK};
    struct stat status;
    CHECK(fcntl(fd, F_SETLKW, &lock) == 0 && flock(fd, LOCK_EX) == 0);
    CHECK(stat("out.dat", &status) == 0 && truncate("out.dat", 0) == 0 && rename("out.dat", "new.dat") == 0);
    for (int i = 0; i < 300000; i++) CHECK(pwrite(fd, block, 1, 0) == 1);
    pid_t child = fork();
    if (child == 0) _exit(fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_WRLCK);
    wait_for(child, 0);
    return 0;
}

// Holds a record lock on a script while it spawns it. A child must still see the lock.
// expect: job.sh posix writes=1
#include "case.h"
#include <spawn.h>

int main(void) {
    int fd = creat("job.sh", 0755);
    CHECK(write(fd, "#!/bin/sh\n", 10) == 10 && close(fd) == 0);
    struct flock lock = {.l_type = F_RDLCK};
    CHECK(fcntl(fd = open("job.sh", O_RDONLY), F_SETLK, &lock) == 0);
    pid_t child;
    CHECK(posix_spawn(&child, "./job.sh", NULL, NULL, (char *[]){"job.sh", NULL}, environ) == 0);
    wait_for(child, 0);
    lock.l_type = F_WRLCK;
    if ((child = fork()) == 0) _exit(fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_RDLCK);
    wait_for(child, 0);
    return 0;
}

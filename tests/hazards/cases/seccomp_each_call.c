// Each system call in turn is forbidden to a child, before its first I/O and after. It must live or
// die as it does untraced.
// expect: parent.dat posix writes=1
#include "case.h"
#include "seccomp.h"
#include <dirent.h>
#include <sys/mman.h>

static void work(void) {
    struct stat status;
    int fd = open("link", O_WRONLY), number;
    // Enough to fill the first slots of the spool.
    for (long i = 0; i < 2000; i++) CHECK(pwrite(fd, block, 1 + i % 7, i * i % 1009) > 0);
    CHECK(stat("link", &status) == 0 && stat("missing", &status) < 0 && access("link", R_OK) == 0);
    CHECK(fscanf(fopen("link", "r"), "%d", &number) == 1 && fsync(dup(fd)) == 0);
    CHECK(closedir(opendir(".")) == 0 && syscall(SYS_openat2, AT_FDCWD, "missing", (long[3]){0}, 24) < 0);
    CHECK(mlockall(MCL_FUTURE | MCL_ONFAULT) == 0 && close(fd) == 0 && chdir("/") == 0);
    pid_t child = vfork();
    if (child == 0) _exit(0);
    wait_for(child, 0);
}

int main(void) {
    CHECK(symlink("child.dat", "link") == 0 && creat("link", 0644) > 0);
    write_blocks(open_append("parent.dat"), 1);
    for (int number = 0; number < 470; number++)
        for (int is_late = 0; is_late < 2; is_late++) {
            pid_t child = fork();
            if (child == 0) {
                if (is_late) write_blocks(open_append("early.dat"), 1);
                forbid(number);
                work();
                _exit(0);
            }
            int status;
            CHECK(waitpid(child, &status, 0) == child);
            if (status) printf("call %d ends it with %d\n", number, status);
        }
    return 0;
}

// Prints what a tracer might change: descriptors, signals, threads, dlerror and the environment.
// expect: out.dat posix writes=300000
#include "case.h"
#include <dirent.h>
#include <dlfcn.h>

static int entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

int main(void) {
    printf("dlerror %d\n", dlerror() != NULL);
    int fd = creat("out.dat", 0644), variables = 0;
    for (int i = 0; i < 300000; i++) CHECK(pwrite(fd, block, 1, 0) == 1);
    printf("fd %d of %d, threads %d\n", fd, entries("/proc/self/fd"), entries("/proc/self/task"));
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        printf("%d%d ", action.sa_handler != SIG_DFL, sigismember(&blocked, number));
    }
    for (char **entry = environ; *entry; entry++) variables += strncmp(*entry, "IOTRACE_OUTPUT=", 15) != 0;
    printf("\nvariables %d\n", variables);
    return 0;
}

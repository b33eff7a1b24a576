// A signal handler forks, and the child returns into whatever call was under way.
// expect: out.dat posix opens=1
#include "case.h"
#include <signal.h>
#include <sys/time.h>

enum { FORKS = 150 };
static volatile sig_atomic_t forks, is_child;

static void arm(void) {
    struct itimerval soon = {.it_value.tv_usec = 100};
    CHECK(setitimer(ITIMER_REAL, &soon, NULL) == 0);
}

static void on_alarm(int number) {
    pid_t child = fork();
    is_child = child == 0;
    if (is_child) return;
    wait_for(child, 0);
    if (++forks < FORKS) arm();
}

int main(void) {
    int fd = creat("out.dat", 0644);
    signal(SIGALRM, on_alarm);
    arm();
    for (long i = 0; forks < FORKS; i++) {
        char name[32];
        snprintf(name, sizeof name, "missing%ld", i);
        CHECK(access(name, F_OK) == -1 && pwrite(fd, block, 1, 0) == 1);
        if (is_child) _exit(0);
    }
    return 0;
}

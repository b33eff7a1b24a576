// A rank's rings are opened by a process of the tracer's while the rank goes on. That process stays
// unseen if the rank forks, waits and replaces itself at once, and is gone soon after MPI_Init.
// mpi: 2
// env: IOTRACE_SAMPLING=on
// expect: out.dat posix writes=40
#include "case.h"

static void on_child(int number) { _exit(98); }

int main(int argc, char **argv) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if (argc == 1) {
        CHECK(wait(NULL) == -1 && errno == ECHILD);
        pid_t child = fork();
        if (child == 0) _exit(0);
        wait_for(child, 0);
        // Blocked, a signal waits for the next program's handler.
        CHECK(sigprocmask(SIG_BLOCK, &children, NULL) == 0);
        execl(argv[0], argv[0], "again", NULL);
    }
    signal(SIGCHLD, on_child);
    CHECK(argc == 2 && sigprocmask(SIG_UNBLOCK, &children, NULL) == 0);
    MPI_OK(MPI_Init(&argc, &argv));
    int fd = open_append("out.dat");
    for (int i = 0; i < 20; i++) usleep(20000), write_blocks(fd, 1);
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    return MPI_Finalize();
}

/* Counts the SIGUSR1s that arrive before a SIGUSR2, and exits with that number.
 *
 * It makes the folder "ready" once it is listening, and "counted" after each SIGUSR1. */
#include <signal.h>
#include <stddef.h>
#include <sys/stat.h>

int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    mkdir("ready", 0700);
    int count = 0;
    while (sigwaitinfo(&set, NULL) == SIGUSR1) {
        count++;
        mkdir("counted", 0700);
    }
    return count;
}

/* A preload that makes node1's clocks wrong, which a time namespace cannot do to the wall clock.
 *
 * SKEW_SECONDS is added to the wall clock. SKEW_DRIFT is how much faster both clocks run there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double setting(const char *name) {
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    return getenv(name) && !strcmp(host, "node1") ? atof(getenv(name)) : 0;
}

static long long nanoseconds(const struct timespec *time) {
    return time->tv_sec * 1000000000LL + time->tv_nsec;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    static double seconds, drift;
    static long long start;
    if (!real) {
        seconds = setting("SKEW_SECONDS"), drift = setting("SKEW_DRIFT");
        real = dlsym(RTLD_NEXT, "clock_gettime");
        real(CLOCK_MONOTONIC, time);
        start = nanoseconds(time);
    }
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) return real(clock, time);

    real(CLOCK_MONOTONIC, time);
    long long error = (nanoseconds(time) - start) * drift;
    if (clock == CLOCK_REALTIME) real(clock, time), error += seconds * 1e9;
    long long wrong = nanoseconds(time) + error;
    *time = (struct timespec){wrong / 1000000000, wrong % 1000000000};
    return 0;
}

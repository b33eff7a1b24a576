/* Everyday call patterns other than one repeated write. Prints the nanoseconds that one round
 * takes, by the wall clock, since a thread's own clock leaves out its waits for deliveries.
 *
 *   cc -O2 patterns.c -o patterns && ./patterns PATTERN ROUNDS FILE
 *
 * PATTERN is stat, names, missing, open, putc, getc, fwrite or alternate. FILE must exist, and for
 * getc hold ROUNDS bytes; names looks at FILE.0000000 and so on, once each, which must exist too.
 * Put it about ten folders deep, as on a cluster. Every pattern is checked, since a call that fails
 * is faster.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static double nanoseconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

#define PATTERN(name) if (!strcmp(argv[1], name))
#define ROUNDS for (start = nanoseconds(), i = 0; i < rounds; i++)

int main(int argc, char **argv) {
    long rounds = atol(argv[2]), i;
    char *path = argv[3], other[4096];
    struct stat status;
    double start = 0;
    snprintf(other, sizeof other, "%s.none", path);
    PATTERN("stat") ROUNDS if (stat(path, &status)) return 1;
    PATTERN("names") {
        char *last = other + snprintf(other, sizeof other, "%s.0000000", path) - 1;
        ROUNDS {
            if (stat(other, &status)) return 1;
            for (char *digit = last; ++*digit > '9'; digit--) *digit = '0';
        }
    }
    PATTERN("missing") ROUNDS if (!stat(other, &status)) return 1;
    PATTERN("open") ROUNDS if (close(open(path, O_RDONLY))) return 1;
    PATTERN("putc") {
        FILE *file = fopen(path, "w");
        ROUNDS if (putc('x', file) == EOF) return 1;
    }
    PATTERN("getc") {
        FILE *file = fopen(path, "r");
        ROUNDS if (getc(file) == EOF) return 1;
    }
    PATTERN("fwrite") {
        FILE *file = fopen(path, "w");
        ROUNDS if (!fwrite(&i, 4, 1, file)) return 1;
    }
    PATTERN("alternate") {
        int files[8];
        for (int k = 0; k < 8; k++) {
            snprintf(other, sizeof other, "%s.%d", path, k);
            files[k] = open(other, O_WRONLY | O_CREAT, 0644);
        }
        ROUNDS if (pwrite(files[i % 8], other, 64 + i % 5, i * 37 % 1000 * 128) < 0) return 1;
    }
    printf("%.2f\n", (nanoseconds() - start) / rounds);
}

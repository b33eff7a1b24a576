// Does file I/O of many kinds on four threads and in a child, and then the fault that its argument names.
#include "../../hazards/cases/case.h"
#include <dirent.h>
#include <limits.h>

#ifdef OWN_OPTIONS
const char *__asan_default_options(void) { return "exitcode=42"; }
#endif

static int next, shared_fd;
static char buffer[BLOCK];

static void *work(void *unused) {
    char name[32], line[99];
    struct stat status;
    int number = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 200; i++) {
        snprintf(name, sizeof name, "%d-%d.dat", number, i % 50);
        int fd = open_append(name);
        write_blocks(fd, 10);
        CHECK(close(fd) == 0 && stat(name, &status) == 0 && status.st_size > 0);
        FILE *file = fopen(name, "r");
        CHECK(file && fgets(line, sizeof line, file) && fscanf(file, "%98s", line) == 1 && fclose(file) == 0);
    }
    return unused;
}

// The race is between two calls that the sanitizer must still see.
static void *race(void *unused) {
    CHECK(pread(shared_fd, buffer, BLOCK, 0) == BLOCK);
    return unused;
}

static void *leak(void *unused) {
    DIR *folder = opendir(".");
    CHECK(folder && readdir(folder));
    return unused;
}

int main(int argc, char **argv) {
    run_threads(4, 0, work);
    pid_t child = fork();
    if (child == 0) write_blocks(open_append("child.dat"), 1), _exit(0);
    wait_for(child, 0);
    CHECK(argc == 2 && system("true") == 0);
    shared_fd = open("0-0.dat", O_RDONLY);
    puts("done"), fflush(stdout);
    char *volatile small = malloc(8);
    volatile int large = INT_MAX;
    if (!strcmp(argv[1], "race")) run_threads(2, 0, race);
    if (!strcmp(argv[1], "leak")) run_threads(1, 0, leak);
    if (!strcmp(argv[1], "overflow")) CHECK(read(shared_fd, small, 9) == 9);
    if (!strcmp(argv[1], "unset")) CHECK(write(open_append("unset.dat"), small, 8) == 8);
    if (!strcmp(argv[1], "undefined")) large += argc;
    free(small);
    return 0;
}

/* Does enough I/O for a few deliveries, and looks at what they did to it.
 *
 *   bystander save FILE   writes 8 MiB to FILE beforehand, and prints what its `close` says
 *   bystander tasks       prints how many ids of tasks were used up meanwhile; needs its own pid namespace
 *   bystander children    prints what the kernel has counted for its children
 *   bystander maps        prints its mappings
 *   bystander unwritable  has back/HANG_WRITES stop a delivery, prints its threads and children,
 *                         puts own.dat on every descriptor, and lets the delivery go on
 */
#include "../hazards/cases/case.h"
#include <sys/resource.h>

static void other_io(void) {
    int fd = open("out.dat", O_WRONLY | O_CREAT, 0644);
    for (long i = 0; i < 150000; i++) CHECK(pwrite(fd, block, 1 + i % 61, i * 7919 % 100000) > 0);
    CHECK(close(fd) == 0);
}

static pid_t next_id(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    wait_for(child, 0);
    return child;
}

static void show(const char *path) {
    FILE *file = fopen(path, "r");
    for (int letter; (letter = getc(file)) != EOF;) putchar(letter);
    fclose(file);
}

// On some kernels the close of a file waits for a write that is under way.
static void *end_the_hang(void *unused) {
    sleep(2);
    rmdir("back/HANG_WRITES");
    return NULL;
}

static void unwritable(void) {
    CHECK(close(open_append("out.dat")) == 0 && mkdir("back/HANG_WRITES", 0700) == 0);
    other_io();
    show("/proc/self/status");
    printf("children %d\n", waitpid(-1, NULL, WNOHANG | __WALL) >= 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, end_the_hang, NULL) == 0);
    // A program that walks its descriptors finds ours among them.
    for (int fd = 3; fd < 100; fd++)
        if (fstat(fd, &(struct stat){0}) == 0) close(fd);
    int own = open_append("own.dat");
    for (int fd = own + 1; fd < 100; fd++) CHECK(dup2(own, fd) == fd);
    CHECK(pthread_join(thread, NULL) == 0);
    other_io();
    for (int fd = own; fd < 100; fd++) write_blocks(fd, 1);
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "save")) {
        char *data = calloc(1 << 20, 1);
        int fd = open(argv[2], O_WRONLY);
        for (int i = 0; i < 8; i++) CHECK(write(fd, data, 1 << 20) == 1 << 20);
        other_io();
        puts(close(fd) ? strerror(errno) : "saved");
    } else if (!strcmp(argv[1], "tasks")) {
        pid_t before = next_id();
        other_io();
        printf("%d\n", next_id() - before - 1);
    } else if (!strcmp(argv[1], "children")) {
        struct rusage before, after;
        CHECK(getrusage(RUSAGE_CHILDREN, &before) == 0);
        other_io();
        CHECK(getrusage(RUSAGE_CHILDREN, &after) == 0);
        printf("%ld KiB, %ld faults\n", after.ru_maxrss - before.ru_maxrss, after.ru_minflt - before.ru_minflt);
    } else if (!strcmp(argv[1], "maps")) {
        other_io();
        show("/proc/self/maps");
    } else if (!strcmp(argv[1], "unwritable")) unwritable();
    else return 2;
    return 0;
}

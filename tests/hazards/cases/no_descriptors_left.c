// Uses up every descriptor, and writes enough for deliveries to fall due meanwhile.
// expect: out.dat posix writes=600000 bytes_written=600000
#include "case.h"
#include <sys/resource.h>

int main(void) {
    int fd = creat("out.dat", 0644), count = 0;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}) == 0);
    while (dup(0) >= 0) count++;
    printf("%d more descriptors\n", count);
    for (int i = 0; i < 600000; i++) CHECK(pwrite(fd, block, 1, 0) == 1);
    return 0;
}

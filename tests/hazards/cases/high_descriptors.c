// Descriptors past the tracer's first table are followed like any other, also in a child.
// expect: out.dat posix opens=1 writes=5
// expect: other.dat posix writes=1
#include "case.h"
#include <sys/resource.h>

int main(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    int high = limit.rlim_max > 17000 ? 17000 : limit.rlim_max - 1;
    CHECK(dup2(open_append("out.dat"), high) == high);
    write_blocks(high, 3);
    pid_t child = fork();
    if (child == 0) write_blocks(high, 2), _exit(0);
    wait_for(child, 0);
    CHECK(dup2(open_append("other.dat"), high) == high);
    write_blocks(high, 1);
    return 0;
}

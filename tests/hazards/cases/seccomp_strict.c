// In strict mode all is fatal but read, write and exit, and even a look at the cycle counter.
// expect: out.dat posix writes=3
#include "case.h"
#include "seccomp.h"

int main(void) {
    int fd = open_append("out.dat");
    write_blocks(fd, 3);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    write_blocks(fd, 100000);
    syscall(SYS_exit, 0);
}

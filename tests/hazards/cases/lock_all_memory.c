// mlockall works within `ulimit -l 8192`, before the first I/O and after, and locks the program's memory.
// expect: out.dat posix writes=400002
#include "case.h"
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

// The kernel refuses to drop pages that are locked.
static int is_locked(void *page) { return madvise(page, 1, MADV_DONTNEED) < 0 && errno == EINVAL; }

static void *map(size_t size) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void lock_and_write(void) {
    void *before = map(1 << 20);
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 && is_locked(before));
    int fd = open("out.dat", O_WRONLY | O_CREAT, 0644);
    for (long i = 0; i < 200000; i++) CHECK(pwrite(fd, block, 1, i * i % 1009) == 1);
    CHECK(is_locked(map(2 << 20)) && map(8 << 20) == MAP_FAILED);
    CHECK(mlockall(MCL_CURRENT) == 0 && is_locked(before) && !is_locked(map(1)) && munlockall() == 0);
    CHECK(map(8 << 20) != MAP_FAILED && mlockall(MCL_CURRENT) < 0 && errno == ENOMEM);
}

int main(void) {
    // Root is above the limit until it gives up its capabilities.
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    CHECK(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){0}) == 0);
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0);
    for (int is_late = 0; is_late < 2; is_late++) {
        pid_t child = fork();
        if (child == 0) {
            if (is_late) write_blocks(open_append("out.dat"), 2);
            lock_and_write();
            exit(0);
        }
        wait_for(child, 0);
    }
    return 0;
}

// Does all its I/O through `syscall`, as Node and some runtimes do in part.
// expect: source.dat posix opens=1 writes=5 bytes_written=320 reads=8 bytes_read=1024 stats=4
// expect: copy.dat posix opens=1 writes=3 bytes_written=704
// expect: other.dat posix opens=1 writes=1
#include "case.h"
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

int main(void) {
    char data[BLOCK] = {0};
    struct iovec part = {data, BLOCK};
    long fd = syscall(SYS_openat, AT_FDCWD, "source.dat", O_RDWR | O_CREAT, 0644);
    CHECK(syscall(SYS_write, fd, block, BLOCK) == BLOCK && syscall(SYS_writev, fd, &part, 1) == BLOCK);
    CHECK(syscall(SYS_pwrite64, fd, block, BLOCK, 128L) == BLOCK);
    CHECK(syscall(SYS_pwritev, fd, &part, 1, 192L, 0L) == BLOCK);
    CHECK(syscall(SYS_pwritev2, fd, &part, 1, 0L, 0L, RWF_APPEND) == BLOCK);
    CHECK(syscall(SYS_fsync, fd) == 0 && syscall(SYS_lseek, fd, 5L << 30, SEEK_SET) == 5L << 30);
    CHECK(syscall(SYS_lseek, fd, 0L, SEEK_SET) == 0);
    CHECK(syscall(SYS_read, fd, data, BLOCK) == BLOCK && syscall(SYS_readv, fd, &part, 1) == BLOCK);
    CHECK(syscall(SYS_pread64, fd, data, BLOCK, 0L) == BLOCK && syscall(SYS_preadv, fd, &part, 1, 0L, 0L) == BLOCK);
    CHECK(syscall(SYS_preadv2, fd, &part, 1, -1L, -1L, 0) == BLOCK);

    int ends[2];
    long copy = syscall(SYS_openat, AT_FDCWD, "copy.dat", O_WRONLY | O_CREAT, 0644);
    CHECK(syscall(SYS_copy_file_range, fd, &(off_t){0}, copy, NULL, 999L, 0) == 320);
    CHECK(syscall(SYS_sendfile, copy, fd, &(off_t){0}, 999L) == 320);
    CHECK(pipe(ends) == 0 && syscall(SYS_splice, fd, &(off_t){0}, ends[1], NULL, (long)BLOCK, 0) == BLOCK);
    CHECK(syscall(SYS_splice, ends[0], NULL, copy, NULL, (long)BLOCK, 0) == BLOCK);
    CHECK(syscall(SYS_dup3, open_append("other.dat"), copy, 0) == copy);
    write_blocks(copy, 1);

    struct stat status;
    struct statx extended;
    CHECK(syscall(SYS_fstat, fd, &status) == 0 && syscall(SYS_faccessat, AT_FDCWD, "source.dat", R_OK) == 0);
    CHECK(syscall(SYS_newfstatat, AT_FDCWD, "source.dat", &status, 0) == 0);
    CHECK(syscall(SYS_statx, AT_FDCWD, "source.dat", 0, STATX_ALL, &extended) == 0);
    CHECK(syscall(SYS_renameat2, AT_FDCWD, "copy.dat", AT_FDCWD, "moved.dat", 0) == 0);
    CHECK(syscall(SYS_close, fd) == 0);

    // Runtimes probe for calls with arguments that cannot be read.
    CHECK(syscall(SYS_statx, 0, NULL, 0, STATX_ALL, NULL) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_openat, AT_FDCWD, 8L, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_openat2, AT_FDCWD, "none", 8L, 24L) == -1);
    CHECK(syscall(SYS_copy_file_range, -1, 8L, copy, 8L, 1L, 0) == -1 && errno == EBADF);
    CHECK(syscall(-1L) == -1 && syscall(100000L) == -1 && errno == ENOSYS);
    errno = 0;
    CHECK(syscall(SYS_futex, ends, FUTEX_WAKE, 1) == 0 && syscall(SYS_getpid) == getpid() && errno == 0);
    return 0;
}

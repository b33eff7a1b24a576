/* A preload that makes each read and write of a file named *.far take 0.3 ms, as on a server. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static void travel(int fd) {
    char link[32], path[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path);
    if (length > 4 && !memcmp(path + length - 4, ".far", 4)) usleep(300);
}

#define SLOW(name, Buffer, Count)                               \
    ssize_t name(int fd, Buffer data, Count count, off_t at) {  \
        __typeof__(name) *real = dlsym(RTLD_NEXT, #name);       \
        travel(fd);                                             \
        return real(fd, data, count, at);                       \
    }
SLOW(pread, void *, size_t)
SLOW(pread64, void *, size_t)
SLOW(pwrite, const void *, size_t)
SLOW(pwrite64, const void *, size_t)
SLOW(preadv, const struct iovec *, int)
SLOW(pwritev, const struct iovec *, int)

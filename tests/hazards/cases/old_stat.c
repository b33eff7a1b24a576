// Asks about a file through the `__xstat` names that programs built before glibc 2.33 call.
// expect: out.dat posix stats=4
#include "case.h"

#ifdef __x86_64__
#define OLD(name, version) __asm__(".symver " #name "," #name "@" version)
#define LAYOUT 1
#else
#define OLD(name, version) __asm__(".symver " #name "," #name "@GLIBC_2.17")
#define LAYOUT 0
#endif
int __xstat(int, const char *, struct stat *), __lxstat(int, const char *, struct stat *);
int __fxstat(int, int, struct stat *), __fxstatat(int, int, const char *, struct stat *, int);
OLD(__xstat, "GLIBC_2.2.5");
OLD(__lxstat, "GLIBC_2.2.5");
OLD(__fxstat, "GLIBC_2.2.5");
OLD(__fxstatat, "GLIBC_2.4");

int main(void) {
    int fd = open_append("out.dat");
    struct stat status;
    CHECK(__xstat(LAYOUT, "out.dat", &status) == 0 && __lxstat(LAYOUT, "out.dat", &status) == 0);
    CHECK(__fxstat(LAYOUT, fd, &status) == 0 && __fxstatat(LAYOUT, AT_FDCWD, "out.dat", &status, 0) == 0);
    return 0;
}

// The process's first I/O is in a handler on a small alternate stack, and fills the spool there.
// expect: out.dat posix opens=1 writes=300000
#include "case.h"
#include <sys/auxv.h>
#include <sys/mman.h>

static void handler(int number) {
    (void)number;
    int fd = open("out.dat", O_WRONLY | O_CREAT, 0644);
    for (int i = 0; i < 300000; i++) CHECK(pwrite(fd, block, 1, 0) == 1);
}

int main(void) {
    size_t page = getpagesize(), size = getauxval(AT_MINSIGSTKSZ) + 8192;
    char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory, page, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = size}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    return raise(SIGUSR1);
}

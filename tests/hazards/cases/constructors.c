// Writes from a library's constructor and destructor, which run before and after the tracer's, and
// from an exit handler that runs after every destructor.
// library: yes
// expect: out.dat posix opens=4 writes=15 bytes_written=960
#include "case.h"

#ifdef LIBRARY
static void very_last(int status, void *unused) {
    (void)status, (void)unused;
    write_blocks(open_append("out.dat"), 8);
}

__attribute__((constructor)) static void first(void) {
    write_blocks(open_append("out.dat"), 1);
    on_exit(very_last, NULL);
}

__attribute__((destructor)) static void last(void) { write_blocks(open_append("out.dat"), 4); }

int blocks(void) { return 2; }
#else
int blocks(void);

int main(void) {
    write_blocks(open_append("out.dat"), blocks());
    return 0;
}
#endif

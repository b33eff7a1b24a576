// Replaces itself through execle with many arguments, then through execlp.
// expect: out.dat posix opens=3 writes=3
#include "case.h"

#define TEN "0", "1", "2", "3", "4", "5", "6", "7", "8", "9"

int main(int argc, char **argv) {
    write_blocks(open_append("out.dat"), 1);
    printf("%d %s\n", argc, argc > 1 ? argv[argc - 1] : "");
    CHECK(fflush(stdout) == 0);
    if (argc == 1) execle(argv[0], argv[0], TEN, TEN, TEN, TEN, TEN, TEN, TEN, "end", NULL, environ);
    if (argc > 2) execlp(argv[0], argv[0], "last", NULL);
    return argc != 2;
}

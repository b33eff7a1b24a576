// Is built with AddressSanitizer, whose runtime wants to be the first library.
// flags: -O1 -fsanitize=address
// expect: out.dat posix opens=1 writes=10 bytes_written=640
#include "case.h"

int main(void) {
    int fd = open_append("out.dat");
    write_blocks(fd, 10);
    return close(fd);
}

// Is built with gcc's AddressSanitizer, which wants to be the first library.
// flags: -O1 -fsanitize=address
// expect: out.dat posix writes=3
#include "case.h"

int main(void) {
    write_blocks(open_append("out.dat"), 3);
    return 0;
}

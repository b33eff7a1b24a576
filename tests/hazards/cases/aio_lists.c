// Writes with a list of requests that it waits for, and reads past the end with one more.
// expect: out.dat posix writes=4 bytes_written=256 reads=1 bytes_read=32
#include "case.h"
#include <aio.h>

int main(void) {
    int fd = open("out.dat", O_RDWR | O_CREAT, 0644);
    struct aiocb requests[4], *list[5] = {NULL};
    for (int i = 0; i < 4; i++) {
        requests[i] = (struct aiocb){.aio_fildes = fd, .aio_buf = (void *)block, .aio_nbytes = BLOCK,
                                     .aio_offset = i * BLOCK, .aio_lio_opcode = LIO_WRITE};
        list[i + 1] = &requests[i];
    }
    CHECK(lio_listio(LIO_WAIT, list, 5, NULL) == 0);
    char in[BLOCK];
    struct aiocb last = {.aio_fildes = fd, .aio_buf = in, .aio_nbytes = BLOCK, .aio_offset = 224};
    CHECK(aio_read(&last) == 0);
    while (aio_error(&last) == EINPROGRESS) usleep(100);
    return aio_return(&last) != 32;
}

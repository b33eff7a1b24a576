// Uses files both as streams and as descriptors, and moves standard output twice.
// expect: both.dat stdio opens=1 bytes_written=64
// expect: both.dat posix opens=0 writes=2 bytes_written=128
// expect: adopted.dat posix opens=1 writes=0
// expect: adopted.dat stdio opens=0 bytes_written=64
// expect: reopened.dat stdio opens=1 writes=3 bytes_written=9
// expect: duplicated.dat stdio writes=1 bytes_written=5
#include "case.h"

int main(void) {
    FILE *both = fopen("both.dat", "w"), *adopted = fdopen(open_append("adopted.dat"), "a");
    CHECK(fwrite(block, 8, 8, both) == 8 && fflush(both) == 0);
    write_blocks(fileno(both), 2);
    CHECK(fputs(block, adopted) >= 0 && fclose(adopted) == 0 && fclose(both) == 0);
    CHECK(freopen("reopened.dat", "w", stdout));
    CHECK(printf("%d\n", 123) == 4 && puts("abc") >= 0 && fputc('x', stdout) == 'x' && fflush(stdout) == 0);
    CHECK(dup2(open_append("duplicated.dat"), 1) == 1);
    char *text;
    size_t size;
    FILE *memory = open_memstream(&text, &size);
    CHECK(fprintf(memory, "%d", 1234) == 4 && fclose(memory) == 0);
    return printf("%s!", text) != 5;
}

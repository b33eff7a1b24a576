// Writes and reads a stream in every form, with more arguments than there are registers.
// flags: -O2 -fno-builtin
// expect: out.txt stdio writes=6 bytes_written=188 bytes_read=188
// expect: out.txt posix writes=0 reads=0
#include "case.h"

int main(void) {
    FILE *stream = fopen("out.txt", "w+");
    CHECK(fprintf(stream, "%d %d %d %d %d %d %d %d %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1Lf\n", 1, 2, 3,
                  4, 5, 6, 7, 8, .5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5L) == 56);
    CHECK(fputs(block, stream) >= 0 && fwrite_unlocked(block, BLOCK, 1, stream) == 1);
    CHECK(fputc('a', stream) == 'a' && putc('b', stream) == 'b' && fflush(stream) == 0);
    CHECK(dprintf(fileno(stream), "%d\n", 7) == 2);
    rewind(stream);
    char buffer[128], *line = NULL;
    size_t room = 0;
    CHECK(fgets(buffer, sizeof buffer, stream) && fputs(buffer, stdout) >= 0);
    CHECK(getline(&line, &room, stream) == BLOCK && fread(buffer, 1, BLOCK, stream) == BLOCK);
    CHECK(fgetc(stream) == 'a' && getc(stream) == 'b' && fread(buffer, 1, BLOCK, stream) == 2);
    CHECK(fgetc(stream) == EOF);
    return fclose(stream);
}

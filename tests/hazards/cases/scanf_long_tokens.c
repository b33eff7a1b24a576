// Scans words that are longer than the stream's buffer, between other kinds of read.
// expect: words.txt stdio bytes_read=200030
#include "case.h"

int main(void) {
    static char word[20001];
    int fd = creat("words.txt", 0644);
    for (int i = 0; i < 10; i++) CHECK(dprintf(fd, "%s %d\n", (char *)memset(word, 'x', 20000), i) == 20003);
    FILE *stream = fopen("words.txt", "r");
    for (int i = 0, value; i < 10; i++) {
        CHECK(fscanf(stream, "%20000s", word) == 1 && fscanf(stream, "%d", &value) == 1 && value == i);
        CHECK(i % 2 == 0 || fgetc(stream) == '\n');
    }
    CHECK(fscanf(stream, "%20000s", word) == EOF);
    return fclose(stream);
}

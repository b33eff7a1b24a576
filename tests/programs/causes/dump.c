// Formats a dump in memory and writes it, beside a checkpoint that is larger and binary.
#include <stdio.h>

static char buffer[16 << 20];

__attribute__((noinline)) static int dump(FILE *out) {
    int length = 0;
    for (int i = 0; i < 300000; i++) length += sprintf(buffer + length, "%d %.12g\n", i, i * 0.37);
    return fwrite(buffer, length, 1, out) != 1;
}

int main(void) {
    FILE *text = fopen("atoms.txt", "w"), *binary = fopen("restart.dat", "w");
    int failed = 0;
    for (int step = 0; step < 4; step++) {
        failed |= dump(text);
        failed |= fwrite(buffer, sizeof buffer, 1, binary) != 1;
    }
    return failed | fclose(text) | fclose(binary);
}

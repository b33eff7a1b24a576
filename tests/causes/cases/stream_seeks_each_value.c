// A matrix that is stored by rows is read by columns, with fseek and fread for each value.
// Cured: it is read whole.
// input: once
// io: all
// rule: small-read-storm
// env: IOTRACE_BUDGET=64k
// says: another .* in fseek
// advises: Each seek empties
// line: fseek
#include "now.h"
#include <stdio.h>
#include <string.h>

enum { SIDE = 900 };

int main(int argc, char **argv) {
    static double values[SIDE * SIDE];
    FILE *matrix = fopen("matrix.bin", argc > 2 ? "w" : "r");
    if (argc > 2) return !fwrite(values, sizeof values, 1, matrix);
    double t = now();
    long singly = strcmp(argv[1], "bad") ? 0 : SIDE * SIDE;
    for (long at = 0; at < singly; at++)
        if (fseek(matrix, 8 * (at % SIDE * SIDE + at / SIDE), SEEK_SET) || !fread(values + at, 8, 1, matrix)) return 1;
    if (!singly && !fread(values, sizeof values, 1, matrix)) return 1;
    printf("elapsed %.3f\n", now() - t);
}

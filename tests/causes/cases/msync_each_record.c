// A logger keeps its records in a mapped file, and syncs the mapping after each. Cured: it syncs once.
// Expected: the syncs are I/O on that file, although no call writes to it.
// rule: sync-storm
// file: records\.dat$
// line: msync\(
#include "now.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RECORDS = 5000, SIZE = 128 };

int main(int argc, char **argv) {
    int each = !strcmp(argv[1], "bad"), file = open("records.dat", O_RDWR | O_CREAT | O_TRUNC, 0644);
    if (ftruncate(file, RECORDS * SIZE)) return 1;
    char *records = mmap(NULL, RECORDS * SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    double t = now(), io = 0;
    for (int record = 0; record < RECORDS; record++) {
        compute(0.00005);
        memset(records + record * SIZE, record, SIZE);
        double before = now();
        if ((each || record == RECORDS - 1) && msync(records, RECORDS * SIZE, MS_SYNC)) return 1;
        io += now() - before;
    }
    printf("in I/O %.3f\nelapsed %.3f\n", io, now() - t);
}

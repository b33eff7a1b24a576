// A parameter is looked up in its file at each use, by code that is inlined. Cured: once.
// input: once
// rule: repeated-reads
// absent: text-formatting
// never: gather the records
// env: IOTRACE_BUDGET=32k
#include "now.h"
#include <cstdio>
#include <fstream>
#include <string>

static inline __attribute__((always_inline)) double parameter(const char *wanted) {
    std::ifstream in("parameters.txt");
    std::string name;
    double value;
    while (in >> name >> value && name != wanted) {}
    return value;
}

int main(int argc, char **argv) {
    std::ofstream out(argc > 2 ? "parameters.txt" : "");
    for (int at = 0; at < 200; at++) out << 'p' << at << ' ' << at * 0.5 << '\n';
    int uses = argc > 2 ? 0 : argv[1] == std::string("bad") ? 30000 : 1;
    double start = now(), sum = 0;
    for (int use = 0; use < uses; use++) sum += parameter("p190");
    printf("elapsed %.3f\nsum %g\n", now() - start, sum);
}

// Makes small writes through the C++ runtime, from an inlined function.
#include <fstream>

static inline void log_step(std::ofstream &log, int step) {
    log << step << std::endl; // the write
}

int main() {
    std::ofstream log("steps.log");
    for (int step = 0; step < 100000; step++) log_step(log, step);
}

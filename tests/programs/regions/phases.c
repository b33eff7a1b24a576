/* Regions of both kinds, with OpenMP threads. `phases CALLS [kill]` writes that often in each step. */
#include <fcntl.h>
#include <iotrace.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

void cali_begin_region(const char *name);
void cali_end_region(const char *name);

int main(int argc, char **argv) {
    int fd = open("out.dat", O_WRONLY | O_CREAT, 0600);
    iotrace_region_begin("main");
    for (int step = 0; step < 3; step++) {
        cali_begin_region("solve");
        usleep(20000);
        cali_end_region("solve");
        iotrace_region_begin("output");
        for (int i = atoi(argv[1]); i > 0; i--)
            if (pwrite(fd, "x", 1, 0) != 1) return 1;
        iotrace_region_begin("left open");
        iotrace_region_end("never begun");
        iotrace_region_end("output");
    }
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        iotrace_region_begin("worker");
        iotrace_region_end("worker");
    }
    if (argc > 2) raise(SIGKILL);
    return 0;
}

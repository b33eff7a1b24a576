// A sandbox forbids a call that the tracer needs, and starts programs that cannot know of that: one
// with its own variables, and one with a copy from before.
// expect: before.dat posix writes=1
#include "case.h"
#include "seccomp.h"

int main(void) {
    char preload[4096];
    snprintf(preload, sizeof preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
    write_blocks(open_append("before.dat"), 1);
    forbid(SYS_flock);
    CHECK(system("cp before.dat after.dat") == 0);
    execle("/bin/cp", "cp", "before.dat", "last.dat", NULL, (char *[]){preload, NULL});
    return 1;
}

// A sandbox forbids a call that the tracer needs, and starts a program that cannot know of that.
// expect: before.dat posix writes=1
#include "case.h"
#include "seccomp.h"

int main(void) {
    write_blocks(open_append("before.dat"), 1);
    forbid(SYS_flock);
    execlp("cp", "cp", "before.dat", "after.dat", NULL);
    return 1;
}

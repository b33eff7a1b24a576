// Looks at so many plain names that a tracer may stop asking which are links, and then at links
// that no hook saw made: before and after their targets, and before an open.
// expect: known posix opens=1 stats=1
// expect: opened posix opens=1 stats=3
// expect: later posix stats=2
// expect: sub/twin posix opens=1 stats=1
// expect: sub/listed posix stats=1
// expect: to_* posix stats=0
// expect: twin posix stats=0
// expect: first posix stats=1
// expect: second posix stats=1
// expect: gone posix stats=1
// expect: new posix opens=1 stats=0
// expect: relinked posix opens=1 writes=1
// expect: other posix opens=1 writes=0
#include "case.h"
#include <dirent.h>
#include <sys/syscall.h>

static struct stat status;

static void make(const char *name) { CHECK(mknod(name, S_IFREG | 0644, 0) == 0); }
static void look(const char *name) { CHECK(stat(name, &status) == 0); }
static void unseen_link(const char *target, const char *name) {
    CHECK(syscall(SYS_symlinkat, target, AT_FDCWD, name) == 0);
}

static void many_plain_names(void) {
    static int number;
    for (int i = 0; i < 40; i++) {
        char name[32];
        snprintf(name, sizeof name, "plain%d", number++);
        make(name), look(name);
    }
}

int main(void) {
    CHECK(mkdir("sub", 0755) == 0);
    many_plain_names();
    close(open_append("known")), unseen_link("known", "to_known"), look("to_known");

    many_plain_names();
    make("opened"), unseen_link("opened", "to_opened");
    CHECK(access("to_opened", R_OK) == 0);
    look("to_opened"), close(open("to_opened", O_WRONLY | O_TRUNC));
    many_plain_names();
    CHECK(faccessat(AT_FDCWD, "./to_opened", R_OK, 0) == 0);

    many_plain_names();
    make("later"), unseen_link("later", "to_later"), look("to_later"), look("later");

    many_plain_names();
    make("sub/twin"), unseen_link("sub/twin", "twin");
    CHECK(access("twin", R_OK) == 0 && close(open("twin", O_RDONLY)) == 0);

    many_plain_names();
    make("sub/listed"), unseen_link("listed", "sub/to_listed");
    DIR *folder = opendir("sub");
    while (readdir(folder)) {}
    look("sub/to_listed");

    // These share an inode or a name, and are other files.
    many_plain_names();
    make("first");
    CHECK(link("first", "second") == 0);
    look("first"), look("second");
    make("gone"), look("gone");
    CHECK(unlink("gone") == 0 && close(open_append("new")) == 0);
    write_blocks(open_append("relinked"), 1);
    CHECK(syscall(SYS_unlinkat, AT_FDCWD, "relinked", 0) == 0);
    make("other"), unseen_link("other", "relinked"), look("relinked");
    return close(open("relinked", O_RDONLY));
}

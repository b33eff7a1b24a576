/* files harmful|harmless: uses files in ways that a second run would, or would not, build on.
 * Each file is named for its case. Those that begin with "old-" exist, with 4096 bytes. */
#include <fcntl.h>
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIZE = 4096 };
static char data[SIZE];
static int rank;

static void check(int is_well) {
    if (!is_well) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void load(const char *path) {
    FILE *file = fopen(path, "r");
    if (file) check(fread(data, 1, SIZE, file) > 0 && !fclose(file));
}

static void store(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    check(file && fwrite(data, 1, SIZE, file) == SIZE && !fclose(file));
}

/* Each letter of `steps` is a call on one descriptor. */
static void posix(const char *path, int flags, const char *steps) {
    int fd = open(path, O_RDWR | O_CREAT | flags, 0600);
    for (; *steps; steps++) {
        if (*steps == 'h') check(pwrite(fd, data, 8, 0) == 8);
        if (*steps == 'r') check(pread(fd, data, SIZE, 0) == SIZE);
        if (*steps == 'w') check(write(fd, data, SIZE) == SIZE);
        if (*steps == 'e') check(lseek(fd, 0, SEEK_END) >= 0);
        if (*steps == 'm') ++*(char *)mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    }
    check(!close(fd));
}

/* The ranks' pieces have gaps between them, so that a library may read in order to write. */
static void mpi(const char *path, int mode, const char *steps) {
    MPI_File file;
    MPI_Datatype tile;
    MPI_Offset at = 0;
    check(!MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_CREATE | mode, MPI_INFO_NULL, &file));
    if (mode & MPI_MODE_APPEND) MPI_File_get_position(file, &at);
    if (*steps == 'e') MPI_File_get_size(file, &at);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Type_create_resized(MPI_DOUBLE, 0, 32, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, at + 8 * rank, MPI_DOUBLE, tile, "native", MPI_INFO_NULL);
    for (; *steps; steps++) {
        if (*steps == 'r') MPI_File_read_at_all(file, 0, data, 64, MPI_DOUBLE, MPI_STATUS_IGNORE);
        if (*steps == 'w') MPI_File_write_at_all(file, 0, data, 64, MPI_DOUBLE, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

static void hdf5(const char *path, int is_update) {
    hid_t file = is_update ? H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT)
                           : H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    H5Gclose(H5Gcreate2(file, is_update ? "more" : "first", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    check(H5Fclose(file) >= 0);
}

static void harmful(void) {
    mpi("old-mpi-updated", 0, "rw");
    mpi("old-mpi-appended", MPI_MODE_APPEND, "w");
    mpi("old-mpi-measured", 0, "ew");
    mpi("new-mpi-appended", MPI_MODE_APPEND, "w");
    mpi("new-mpi-measured", 0, "ew");
    mpi("new-mpi-exclusive", MPI_MODE_EXCL, "w");
    if (rank) return;
    posix("old-updated", 0, "rw");
    posix("old-marked-then-updated", 0, "hrw");
    posix("old-mapped", 0, "m");
    posix("old-appended", O_APPEND, "w");
    posix("old-sought-end", 0, "ew");
    store("old-stream-appended", "a");
    store("new-stream-appended", "a");
    load("old-truncated"), store("old-truncated", "w");
    load("old-replaced"), store("part", "w"), rename("part", "old-replaced");
    load("old-consumed"), unlink("old-consumed");
    rename("old-moved", "done");
    load("new-checkpoint"), store("new-checkpoint", "w");
    store("old-history", "a"), load("old-history"), store("old-history", "w");
    store("old-archived", "a"), rename("old-archived", "archive");
    hdf5("made.h5", 1);
}

static void harmless(void) {
    struct stat status;
    mpi("old-mpi-overwritten", 0, "w");
    mpi("new-mpi", 0, "wr");
    mpi("new-mpi-scratch", MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE, "wr");
    if (!rank) MPI_File_delete("new-mpi-deleted-first", MPI_INFO_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    mpi("new-mpi-deleted-first", MPI_MODE_EXCL, "w");
    if (rank) return;
    load("old-input");
    posix("old-read-back", 0, "wr");
    posix("old-grown", 0, "ww");
    posix("old-emptied-and-mapped", O_TRUNC, "wm");
    store("old-rewritten", "w"), store("old-rewritten", "a"), load("old-rewritten");
    unlink("old-removed-first"), store("old-removed-first", "a");
    store("old-swapped.tmp", "w"), rename("old-swapped.tmp", "old-swapped"), load("old-swapped");
    store("scratch", "a"), load("scratch"), unlink("scratch");
    /* As gfortran opens a file. */
    stat("new-fortran", &status), posix("new-fortran", 0, "w");
    /* As Python resolves a name long before it writes. */
    stat("new-resolved", &status), load("old-input"), store("new-resolved", "w");
    /* Its writes have no offsets, and do not append. */
    FILE *stream = fdopen(open("new-stream", O_WRONLY | O_CREAT, 0600), "w");
    check(fwrite(data, 1, SIZE, stream) == SIZE && !fclose(stream));
    /* As Python copies one. */
    stat("new-copy", &status);
    int source = open("old-input", O_RDONLY);
    store("new-copy", "w"), close(source);
    hdf5("made.h5", 0);
    hdf5("new.h5", 0), hdf5("new.h5", 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "harmful")) harmful();
    else harmless();
    MPI_Finalize();
}

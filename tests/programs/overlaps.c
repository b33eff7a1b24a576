// overlaps MODE: two ranks write bytes 100 to 199 of one file, in an order that is certain or not.
#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *mode;
static char data[4096];
static int rank;

static int is(const char *name) { return !strcmp(mode, name); }

static void put(int fd) {
    if (pwrite(fd, data, 200, 100 * rank) != 200) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void lock(int fd, short type) {
    struct flock range = {.l_type = type, .l_start = 100 * rank, .l_len = 200};
    fcntl(fd, F_SETLKW, &range);
}

static void posix(void) {
    int fd = open("out.dat", O_WRONLY | O_CREAT | (is("append") ? O_APPEND : 0), 0644);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is("unordered")) {
        // Far from simultaneous, and yet nothing says which comes first.
        if (rank) usleep(20000);
        put(fd);
        usleep(500000);
    } else if (is("barrier")) {
        for (int turn = 0; turn < 200; turn++) {
            if (turn % 2 == rank) put(fd);
            MPI_Barrier(MPI_COMM_WORLD);
        }
    } else if (is("message")) {
        for (int turn = 0; turn < 200; turn++) {
            MPI_Request request;
            if (turn % 2 == rank) {
                put(fd);
                MPI_Isend(data, 1, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
            } else {
                MPI_Irecv(data, 1, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
            }
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    } else if (is("lock")) {
        for (int turn = 0; turn < 200; turn++) lock(fd, F_WRLCK), put(fd), lock(fd, F_UNLCK);
    } else if (is("flag")) {
        struct stat flag;
        while (rank && stat("done", &flag)) usleep(1000);
        put(fd);
        close(open("done", O_WRONLY | O_CREAT, 0644));
    } else if (is("append")) {
        for (int turn = 0; turn < 200; turn++) put(fd), write(fd, data, 10);
    }
    close(fd);
}

// Each rank has every other piece. ROMIO locks the whole range, reads it, and writes it back.
static void sieve(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Datatype pieces;
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_cb_write", "disable");
    MPI_Type_vector(64, 64, 128, MPI_BYTE, &pieces);
    MPI_Type_commit(&pieces);
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    MPI_File_set_view(file, 64 * rank, MPI_BYTE, pieces, "native", MPI_INFO_NULL);
    for (int turn = 0; turn < 50; turn++) {
        MPI_File_write_at(file, 0, data, 4096, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_write_at_all(file, 0, data, 4096, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

// Rank 1 writes into a gap of rank 0's view, long after the sieve but with nothing to order the two.
static void gap(void) {
    MPI_File file;
    MPI_Datatype pieces;
    MPI_Type_vector(2, 100, 300, MPI_BYTE, &pieces);
    MPI_Type_commit(&pieces);
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    int fd = open("out.dat", O_WRONLY);
    MPI_File_set_view(file, 0, MPI_BYTE, pieces, "native", MPI_INFO_NULL);
    if (rank == 0) {
        MPI_File_write_at(file, 0, data, 200, MPI_BYTE, MPI_STATUS_IGNORE);
    } else {
        usleep(20000);
        if (is("locked-gap")) lock(fd, F_WRLCK);
        put(fd);
    }
    close(fd);
    MPI_File_close(&file);
}

// The ranks' records do not overlap, but what OMPIO's two aggregators sieve does.
static void records(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", "2");
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    for (int step = 0; step < 100; step++)
        MPI_File_write_at_all(file, 30 + (2 * step + rank) * 100, data, 100, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    mode = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (is("sieve")) sieve();
    else if (is("gap") || is("locked-gap")) gap();
    else if (is("records")) records();
    else posix();
    MPI_Finalize();
}

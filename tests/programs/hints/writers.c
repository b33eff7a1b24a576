// writers MODE: two ranks write every other piece of a file through views with gaps, and MODE adds
// one more use of it. Nothing is written twice.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HEADER = 512, PIECE = 64, PIECES = 32, BYTES = PIECE * PIECES };

static char data[BYTES];
static int rank, in_type;

static MPI_File open_on(MPI_Comm group, const char *name) {
    MPI_File file;
    if (MPI_File_open(group, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file)) MPI_Abort(MPI_COMM_WORLD, 1);
    return file;
}

// Every third piece is left for another kind of write.
static void write_pieces(MPI_File file) {
    MPI_Datatype pieces;
    MPI_Type_vector(PIECES, PIECE, 3 * PIECE, MPI_BYTE, &pieces);
    MPI_Aint start = HEADER + PIECE * rank;
    if (in_type) {
        // As in PnetCDF, the type says where the view begins.
        MPI_Datatype row = pieces;
        MPI_Type_create_hindexed_block(1, 1, &start, row, &pieces);
        MPI_Type_free(&row);
    }
    MPI_Type_commit(&pieces);
    MPI_File_set_view(file, in_type ? 0 : start, MPI_BYTE, pieces, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Type_free(&pieces);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *mode = argv[1], *name = strcmp(mode, "colon") ? "out.dat" : "out-12:00.dat";
    in_type = !strcmp(mode, "typed-header");
    const long gap = HEADER + 2 * PIECE;
    if (!strcmp(mode, "second")) {
        MPI_File first = open_on(MPI_COMM_WORLD, "first.dat");
        write_pieces(first);
        MPI_File_close(&first);
    }
    MPI_File file = open_on(strcmp(mode, "alone") ? MPI_COMM_WORLD : MPI_COMM_SELF, name);
    if (rank == 0 && strstr(mode, "header")) {
        MPI_File_write_at(file, 0, data, HEADER, MPI_BYTE, MPI_STATUS_IGNORE);
    } else if (rank == 1 && (!strcmp(mode, "viewless") || !strcmp(mode, "second"))) {
        MPI_File_write_at(file, gap, data, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
    } else if (rank == 1 && !strcmp(mode, "posix")) {
        int fd = open(name, O_WRONLY);
        if (pwrite(fd, data, PIECE, gap) != PIECE || close(fd)) return 1;
    } else if (rank == 1 && !strcmp(mode, "stdio")) {
        FILE *out = fopen(name, "r+");
        if (fseek(out, gap, SEEK_SET) || !fwrite(data, PIECE, 1, out) || fclose(out)) return 1;
    }
    MPI_File other = strcmp(mode, "two") ? MPI_FILE_NULL : open_on(MPI_COMM_WORLD, "other.dat");
    write_pieces(file);
    if (other != MPI_FILE_NULL) write_pieces(other);
    if (!strcmp(mode, "root")) MPI_Bcast(data, 1, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (!strcmp(mode, "self")) MPI_Barrier(MPI_COMM_SELF);
    if (!strcmp(mode, "reset")) MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    if (!strcmp(mode, "fenced")) MPI_Barrier(MPI_COMM_WORLD);
    if (strstr("fenced read two root self", mode)) MPI_File_read_at(file, 0, data, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
    if (strstr("fenced joint", mode)) MPI_File_read_at_all(file, 0, data, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
    if (other != MPI_FILE_NULL) MPI_File_close(&other);
    MPI_File_close(&file);
    MPI_Finalize();
}

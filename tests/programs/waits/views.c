// Two ranks write a file through each kind of datatype. In exchange.dat their many small pieces
// interleave, behind a header, and the aggregator's buffer is a sixth of the file.
#include <mpi.h>
#include <stdlib.h>

enum { PIECES = 50000, PIECE = 24, HEADER = 1 << 16 };
static int rank;

static void write_through(const char *name, MPI_Datatype type) {
    MPI_File file;
    MPI_Info info;
    MPI_Aint start, extent;
    int size, is_exchange = name[0] == 'e';
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    MPI_Type_get_true_extent(type, &start, &extent);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "450000");
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_EXCL, info, &file);
    MPI_File_set_view(file, is_exchange ? 0 : rank * extent, MPI_BYTE, type, "native", MPI_INFO_NULL);
    // MPI keeps a type for as long as a view needs it.
    MPI_Type_free(&type);
    MPI_File_write_all(file, calloc(size, 1), size, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Datatype type, part, wider;

    int *lengths = malloc((PIECES + 1) * sizeof *lengths);
    MPI_Aint *starts = malloc((PIECES + 1) * sizeof *starts);
    lengths[0] = HEADER, starts[0] = rank * HEADER;
    for (long i = 0; i < PIECES; i++) lengths[i + 1] = PIECE, starts[i + 1] = 2 * HEADER + (2 * i + 1 - rank) * PIECE + 8;
    MPI_Type_create_hindexed(PIECES + 1, lengths, starts, MPI_BYTE, &type);
    write_through("exchange.dat", type);

    // Blocks that touch are one piece.
    MPI_Type_create_indexed_block(7, 1, (int[]){0, 1, 4, 5, 8, 9, 20}, MPI_DOUBLE, &type);
    write_through("touching.dat", type);

    for (int order = 0; order < 2; order++) {
        int sizes[] = {10, 20, 30}, parts[] = {4, 5, 6}, corner[] = {1, 2, 3};
        MPI_Type_create_subarray(3, sizes, parts, corner, order ? MPI_ORDER_FORTRAN : MPI_ORDER_C, MPI_INT, &type);
        write_through(order ? "fortran.dat" : "c.dat", type);
    }

    MPI_Type_vector(50, 3, 4, MPI_INT, &part);
    MPI_Type_create_resized(part, 0, 800, &wider);
    MPI_Type_free(&part);
    MPI_Type_create_struct(2, (int[]){500, 3}, (MPI_Aint[]){0, 1000}, (MPI_Datatype[]){MPI_CHAR, wider}, &type);
    write_through("nested.dat", type);

    // Rank 1 has blocks of 3 ints, of which each row's last is cut to 1, in rows 0 to 3 of 7.
    int kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 3};
    MPI_Type_create_darray(4, 1, 2, (int[]){7, 16}, kinds, blocks, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &type);
    write_through("darray_c.dat", type);
    // Rank 2 has elements 4 to 6 of 7, in 9 columns of 16.
    MPI_Type_create_darray(4, 2, 2, (int[]){7, 16}, kinds, blocks, (int[]){2, 2}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    write_through("darray_fortran.dat", type);
    MPI_Type_create_darray(2, 0, 1, (int[]){40}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){5}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
    write_through("darray.dat", type);
    return MPI_Finalize();
}

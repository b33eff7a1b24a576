/* Parallel HDF5 with a known fault, or with the advice followed.
 *
 *   faults FILE conversion|rows|metadata|flush [fixed]
 *
 * conversion  ranks write alternate rows collectively, as doubles into a dataset of floats
 * rows        the same with one independent call for each row
 * metadata    every rank opens 300 datasets and reads an attribute of each
 * flush       300 datasets are created, with a flush after every hundredth
 */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 1000, COLUMNS = 16, DATASETS = 300 };
static int rank, ranks, fixed;

static void write_rows(hid_t file, int one_by_one) {
    static double values[ROWS][COLUMNS];
    const hsize_t all[2] = {(hsize_t)ranks * ROWS, COLUMNS}, mine[2] = {one_by_one ? 1 : ROWS, COLUMNS};
    const hsize_t stride[2] = {ranks, 1};
    hid_t in_file = H5Screate_simple(2, all, NULL), in_memory = H5Screate_simple(2, mine, NULL);
    hid_t type = fixed ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT, list = H5Pcreate(H5P_DATASET_XFER);
    hid_t dataset = H5Dcreate2(file, "rows", type, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (!one_by_one) H5Pset_dxpl_mpio(list, H5FD_MPIO_COLLECTIVE);
    for (hsize_t row = 0; row < ROWS; row += mine[0]) {
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, (hsize_t[]){row * ranks + rank, 0}, stride, mine, NULL);
        if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, list, values) < 0) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    H5Dclose(dataset);
}

static void each_dataset(hid_t file, int create, int flush) {
    hid_t scalar = H5Screate(H5S_SCALAR), access = H5Pcreate(H5P_DATASET_ACCESS);
    /* HDF5 1.10.8 ignores the setting of the file. */
    H5Pset_all_coll_metadata_ops(access, fixed);
    for (int i = 0; i < DATASETS; i++) {
        char name[32];
        int value = i;
        snprintf(name, sizeof name, "d%d", i);
        hid_t dataset = create ? H5Dcreate2(file, name, H5T_NATIVE_INT, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)
                               : H5Dopen2(file, name, access);
        hid_t attribute = create ? H5Acreate2(dataset, "step", H5T_NATIVE_INT, scalar, H5P_DEFAULT, H5P_DEFAULT)
                                 : H5Aopen(dataset, "step", H5P_DEFAULT);
        if ((create ? H5Awrite(attribute, H5T_NATIVE_INT, &value) : H5Aread(attribute, H5T_NATIVE_INT, &value)) < 0 ||
            value != i)
            MPI_Abort(MPI_COMM_WORLD, 1);
        H5Aclose(attribute);
        H5Dclose(dataset);
        if (flush && i % 100 == 99) H5Fflush(file, H5F_SCOPE_LOCAL);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    fixed = argc > 3;
    int flush = !strcmp(argv[2], "flush");
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_all_coll_metadata_ops(access, fixed);
    H5Pset_coll_metadata_write(access, fixed || !flush);
    hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
    if (!strcmp(argv[2], "conversion") || !strcmp(argv[2], "rows")) {
        write_rows(file, !strcmp(argv[2], "rows"));
    } else {
        each_dataset(file, 1, flush);
        H5Fclose(file);
        file = H5Fopen(argv[1], H5F_ACC_RDONLY, access);
        if (!flush) each_dataset(file, 0, 0);
    }
    H5Fclose(file);
    return MPI_Finalize();
}

/* The calls of HDF5 1.14 and later on several datasets at once, and those on raw chunks. */
#include <hdf5.h>

int main(void) {
    static int values[300];
    const hsize_t sizes[2] = {100, 300}, chunk = 50, offset = 0;
    hid_t file = H5Fcreate("multi.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT), list = H5Pcreate(H5P_DATASET_CREATE);
    hid_t datasets[2], types[2] = {H5T_NATIVE_INT, H5T_NATIVE_INT}, all[2] = {H5S_ALL, H5S_ALL};
    H5Pset_chunk(list, 1, &chunk);
    for (int i = 0; i < 2; i++)
        datasets[i] = H5Dcreate2(file, i ? "b" : "a", types[i], H5Screate_simple(1, &sizes[i], NULL), H5P_DEFAULT,
                                 list, H5P_DEFAULT);
    return H5Dwrite_multi(2, datasets, types, all, all, H5P_DEFAULT, (const void *[]){values, values}) < 0 ||
           H5Dwrite_chunk(datasets[0], H5P_DEFAULT, 0, &offset, chunk * sizeof *values, values) < 0 ||
           H5Fclose(file) < 0;
}

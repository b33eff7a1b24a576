/* Prints all that a program can see of HDF5's state, around calls that succeed and that fail.
 * The output must be the same traced and untraced.
 */
#include <hdf5.h>
#include <stdio.h>

static int handled;

static herr_t count_error(hid_t stack, void *data) {
    (void)stack;
    return ++*(int *)data, 0;
}

static void show(const char *what, long long result) {
    ssize_t errors = H5Eget_num(H5E_DEFAULT);
    H5E_auto2_t handler;
    void *data;
    H5Eget_auto2(H5E_DEFAULT, &handler, &data);
    printf("%s: ok %d, errors %zd, handled %d, handler kept %d, objects %zd\n", what, result >= 0, errors,
           handled, handler == count_error && data == &handled, H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL));
}
#define SHOW(call) show(#call, call)

int main(void) {
    static int values[8][4];
    const hsize_t shape[2] = {8, 4}, most[2] = {H5S_UNLIMITED, 4}, chunk[2] = {4, 4}, longer[2] = {20, 4};
    hid_t file, group, dataset, found, attribute;
    H5Eset_auto2(H5E_DEFAULT, count_error, &handled);
    hid_t space = H5Screate_simple(2, shape, most), list = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(list, 2, chunk);
    H5Pset_shuffle(list);
    H5Pset_deflate(list, 1);
    SHOW(H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT));
    SHOW(file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    SHOW(group = H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    SHOW(H5Dopen2(group, "absent", H5P_DEFAULT));
    SHOW(H5Dopen2(-1, "absent", H5P_DEFAULT));
    SHOW(dataset = H5Dcreate2(group, "grows", H5T_NATIVE_INT, space, H5P_DEFAULT, list, H5P_DEFAULT));
    SHOW(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    SHOW(H5Dwrite(dataset, space, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    SHOW(H5Dwrite(space, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    SHOW(H5Dset_extent(dataset, longer));
    SHOW(attribute = H5Acreate2(dataset, "unit", H5T_NATIVE_INT, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT));
    SHOW(H5Awrite(attribute, H5T_NATIVE_INT, values));
    SHOW(H5Aclose(attribute));
    SHOW(H5Dclose(dataset));
    SHOW(H5Dclose(dataset));

    /* An id that comes from no hooked call, with an empty selection. */
    hobj_ref_t reference;
    SHOW(H5Rcreate(&reference, group, "grows", H5R_OBJECT, -1));
    SHOW(found = H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &reference));
    hid_t nothing = H5Dget_space(found);
    H5Sselect_none(nothing);
    SHOW(H5Dread(found, H5T_NATIVE_INT, nothing, nothing, H5P_DEFAULT, values));
    SHOW(H5Oclose(found));
    SHOW(H5Gclose(group));
    SHOW(H5Fclose(file));
    return 0;
}

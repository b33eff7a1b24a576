// Makes netCDF write a classic file's bytes more than once, in the way that the argument names.
#include <netcdf.h>
#include <string.h>

enum { ROWS = 2048, COLUMNS = 2048 };
static double values[ROWS * COLUMNS];

int main(int argc, char **argv) {
    int nc, dims[2], var, old, fills = !strcmp(argv[1], "fill"), failed = 0;
    failed |= nc_create("f.nc", NC_64BIT_OFFSET, &nc);
    failed |= nc_set_fill(nc, fills ? NC_FILL : NC_NOFILL, &old);
    failed |= nc_def_dim(nc, "y", ROWS, dims) | nc_def_dim(nc, "x", COLUMNS, dims + 1);
    failed |= nc_def_var(nc, "v", NC_DOUBLE, 2, dims, &var);
    failed |= nc_enddef(nc);
    if (!strcmp(argv[1], "columns")) {
        for (size_t x = 0; x < 8; x++)
            failed |= nc_put_vara_double(nc, var, (size_t[]){0, x}, (size_t[]){ROWS, 1}, values);
    } else {
        failed |= nc_put_var_double(nc, var, values);
    }
    for (int step = 1; step <= 8 && !strcmp(argv[1], "header"); step++) {
        failed |= nc_redef(nc);
        failed |= nc_put_att_double(nc, var, "history", NC_DOUBLE, 4096 * step, values);
        failed |= nc_enddef(nc);
    }
    return (failed | nc_close(nc)) != 0;
}

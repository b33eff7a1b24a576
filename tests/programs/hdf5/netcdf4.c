/* Appends three records of 50 floats to a NetCDF-4 file. */
#include <netcdf.h>

int main(void) {
    static float values[50];
    int file, dimensions[2], variable, status = nc_create("a.nc", NC_NETCDF4, &file);
    status |= nc_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]);
    status |= nc_def_dim(file, "x", 50, &dimensions[1]);
    status |= nc_def_var(file, "temperature", NC_FLOAT, 2, dimensions, &variable);
    for (size_t step = 0; step < 3; step++)
        status |= nc_put_vara_float(file, variable, (size_t[]){step, 0}, (size_t[]){1, 50}, values); /* the write */
    return status | nc_close(file);
}

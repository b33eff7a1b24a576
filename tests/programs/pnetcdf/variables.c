/* Writes and reads two variables in each way that PnetCDF has to name a part of one. */
#include <mpi.h>
#include <pnetcdf.h>
#include <stdio.h>

#define CHECK(call) \
    if ((call) != NC_NOERR) fprintf(stderr, "%s failed\n", #call), MPI_Abort(MPI_COMM_WORLD, 1)

enum { WIDTH = 100 };

int main(int argc, char **argv) {
    static double values[2 * WIDTH];
    static int numbers[WIDTH];
    int rank, file, axes[3], grid, series, requests[3], statuses[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(ncmpi_create(MPI_COMM_WORLD, "a.nc", NC_CLOBBER, MPI_INFO_NULL, &file));
    CHECK(ncmpi_def_dim(file, "time", NC_UNLIMITED, &axes[0]));
    CHECK(ncmpi_def_dim(file, "rank", 2, &axes[1]));
    CHECK(ncmpi_def_dim(file, "x", WIDTH, &axes[2]));
    CHECK(ncmpi_def_var(file, "grid", NC_DOUBLE, 2, axes + 1, &grid));
    CHECK(ncmpi_def_var(file, "series", NC_INT, 3, axes, &series));
    CHECK(ncmpi_enddef(file));

    MPI_Offset start[2] = {rank, 0}, count[2] = {1, WIDTH}, one[2] = {1, 1}, map[2] = {WIDTH, 1};
    CHECK(ncmpi_put_vara_double_all(file, grid, start, count, values));
    CHECK(ncmpi_iput_varm(file, grid, start, count, one, map, values, WIDTH, MPI_DOUBLE, requests));
    CHECK(ncmpi_wait_all(file, 1, requests, statuses));
    for (int step = 0; step < 3; step++)
        CHECK(ncmpi_iput_vara_int(file, series, (MPI_Offset[]){step, rank, 0}, (MPI_Offset[]){1, 1, WIDTH}, numbers,
                                  &requests[step]));
    CHECK(ncmpi_wait_all(file, 3, requests, statuses));

    MPI_Offset *starts[2] = {start, (MPI_Offset[]){rank, 50}}, *counts[2] = {one, (MPI_Offset[]){1, 9}};
    CHECK(ncmpi_get_varn_double_all(file, grid, 2, starts, counts, values));
    CHECK(ncmpi_get_var_double_all(file, grid, values));
    CHECK(ncmpi_begin_indep_data(file));
    CHECK(ncmpi_get_var1_double(file, grid, start, values));
    if (ncmpi_get_var1_double(file, 99, start, values) != NC_ENOTVAR) MPI_Abort(MPI_COMM_WORLD, 1);
    CHECK(ncmpi_close(file));
    return MPI_Finalize();
}

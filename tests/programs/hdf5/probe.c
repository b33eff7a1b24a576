/* Finds HDF5 and PnetCDF functions that only the tracer has. They must fail, and not crash. */
#include <stdint.h>

extern int64_t H5Fopen(const char *, unsigned, int64_t) __attribute__((weak));
extern int ncmpi_close(int) __attribute__((weak));
extern void cali_begin_region(const char *) __attribute__((weak));

int main(void) {
    if (!H5Fopen || !ncmpi_close || !cali_begin_region) return 2;
    cali_begin_region("alone");
    return H5Fopen("a.h5", 0, 0) >= 0 || ncmpi_close(0) >= 0;
}

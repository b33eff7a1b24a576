// Gives an address with a password as a hint, and as the name of a region and of a file.
#include <mpi.h>
#include <stdio.h>

void iotrace_region_begin_v1(const char *) __attribute__((weak));

int main(int argc, char **argv) {
    const char *address = "https://me:hidden@host.invalid/";
    MPI_Info info;
    MPI_File file;
    MPI_Init(&argc, &argv);
    iotrace_region_begin_v1(address);
    MPI_Info_create(&info);
    // Each is longer than what is kept of it.
    char cut[400];
    sprintf(cut, "https://hidden.%0300d@host", 0);
    iotrace_region_begin_v1(cut);
    sprintf(cut, "https://hidden.%0220d@host", 0);
    MPI_Info_set(info, "proxy_of_s3", cut);
    MPI_Info_set(info, "s3_endpoint", address);
    MPI_Info_set(info, "a://me:hidden@host", "1");
    MPI_File_open(MPI_COMM_WORLD, "out?sig=hidden", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    return MPI_File_close(&file) || MPI_Finalize();
}

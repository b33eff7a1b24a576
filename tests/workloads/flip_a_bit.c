/* A preload that spoils what MPI_File_read_all returns: one bit of the first byte, on every rank. */
#include <mpi.h>

int MPI_File_read_all(MPI_File file, void *data, int count, MPI_Datatype type, MPI_Status *status) {
    int code = PMPI_File_read_all(file, data, count, type, status);
    if (count > 0) *(char *)data ^= 1;
    return code;
}

// Uses split collectives, and finishes nonblocking writes by every kind of test and wait.
// mpi: 2
// expect: out.dat mpiio writes=18 bytes_written=1152 reads=2 bytes_read=128
#include "case.h"

static MPI_File file;
static MPI_Request requests[2] = {MPI_REQUEST_NULL};

static MPI_Request *started(void) {
    MPI_OK(MPI_File_iwrite(file, block, BLOCK, MPI_BYTE, &requests[1]));
    return &requests[1];
}

int main(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    file = open_together(MPI_COMM_WORLD, "out.dat");
    MPI_Offset base = world_rank() * 9 * BLOCK;
    MPI_Status statuses[2];
    int done, index, indices[2];
    char in[BLOCK];
    MPI_OK(MPI_File_write_at_all_begin(file, base, block, BLOCK, MPI_BYTE));
    MPI_OK(MPI_File_write_at_all_end(file, block, statuses));
    MPI_OK(MPI_File_seek(file, base + BLOCK, MPI_SEEK_SET));
    MPI_OK(MPI_File_write_all_begin(file, block, BLOCK, MPI_BYTE));
    MPI_OK(MPI_File_write_all_end(file, block, statuses));
    for (started(), done = 0; !done;) MPI_OK(MPI_Test(&requests[1], &done, statuses));
    for (started(), done = 0; !done;) MPI_OK(MPI_Testall(2, requests, &done, statuses));
    for (started(), done = 0; !done;) MPI_OK(MPI_Testany(2, requests, &index, &done, statuses));
    for (started(), done = 0; !done;) MPI_OK(MPI_Testsome(2, requests, &done, indices, statuses));
    started();
    MPI_OK(MPI_Waitall(2, requests, statuses));
    started();
    MPI_OK(MPI_Waitany(2, requests, &index, statuses));
    started();
    MPI_OK(MPI_Waitsome(2, requests, &done, indices, statuses));
    MPI_OK(MPI_File_read_at_all_begin(file, base, in, BLOCK, MPI_BYTE));
    MPI_OK(MPI_File_read_at_all_end(file, in, statuses));
    MPI_OK(MPI_File_close(&file));
    return MPI_Finalize();
}

// Starts MPI with a session, before there is an MPI_COMM_WORLD. MPICH 4.0 opens no file without one.
// mpi: 2 mpich
// expect: out.dat mpiio opens=2 writes=2 bytes_written=128
// expect: log.dat posix writes=2
#include "case.h"

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int rank;
    MPI_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    MPI_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    MPI_OK(MPI_Comm_create_from_group(group, "hazard", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    MPI_OK(MPI_Comm_rank(comm, &rank));
    write_blocks(open_append("log.dat"), 1);
    MPI_OK(MPI_Barrier(comm));
    MPI_OK(MPI_Init(NULL, NULL));
    MPI_File file = open_together(comm, "out.dat");
    MPI_OK(MPI_File_write_at_all(file, rank * BLOCK, block, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_OK(MPI_File_close(&file));
    MPI_OK(MPI_Comm_free(&comm));
    MPI_OK(MPI_Group_free(&group));
    MPI_OK(MPI_Session_finalize(&session));
    return MPI_Finalize();
}

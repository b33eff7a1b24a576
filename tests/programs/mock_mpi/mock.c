// An MPI of one rank with Open MPI's interface, in the parts that -DHANDLES and -DFUNCTIONS choose.
// -DWRAPPER is a library with an interface of its own in front of it, and -DPROGRAM a job.
#include <stdio.h>
#include <stdlib.h>

#ifdef HANDLES
long ompi_mpi_comm_world, ompi_mpi_comm_null, ompi_mpi_info_null, ompi_mpi_byte, ompi_request_null;
#else
extern long ompi_mpi_comm_world;
#endif

#ifdef FUNCTIONS
static int store(void *handle, int *to, int value) {
    if (handle != &ompi_mpi_comm_world) abort();
    return *to = value, 0;
}
int MPI_Init(int *argc, char ***argv) { return !argc || !argv; }
int MPI_Finalize(void) { return 0; }
int MPI_Barrier(void *comm) { return comm != &ompi_mpi_comm_world; }
int PMPI_Comm_rank(void *comm, int *rank) { return store(comm, rank, 0); }
int PMPI_Comm_test_inter(void *comm, int *inter) { return store(comm, inter, 0); }
int PMPI_Comm_group(void *comm, void **group) { return *group = comm, 0; }
int PMPI_Group_rank(void *group, int *rank) { return store(group, rank, 0); }
int PMPI_Group_size(void *group, int *size) { return store(group, size, 1); }
int PMPI_Get_library_version(char *text, int *length) { return *length = sprintf(text, "Open MPI v6.0.0"), 0; }
#endif

#ifdef WRAPPER
int MPI_Barrier(void *comm) { return !comm; }
int PMPI_Comm_rank(void *comm, int *rank) { return *rank = 0, !comm; }
int PMPI_Comm_group(void *comm, void **group) { abort(); }
#endif

#ifdef PROGRAM
int MPI_Init(int *, char ***), MPI_Barrier(void *), MPI_Finalize(void);
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) || MPI_Barrier(&ompi_mpi_comm_world) || MPI_Finalize(); }
#endif

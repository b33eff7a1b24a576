// Passes handles that are none. The error handler must run as often as it does untraced.
// mpi: 1
// expect: out.dat mpiio bytes_written=64
#include "case.h"

static int handled;

static void count(MPI_Comm *comm, int *code, ...) { handled += comm && code; }

static void show(const char *call, int code) {
    int class;
    MPI_OK(MPI_Error_class(code, &class));
    printf("%s: class %d, handled %d\n", call, class, handled);
}
#define SHOW(call) show(#call, call)

static void use(MPI_Comm comm, MPI_Win window) {
    int word = 0;
    MPI_Request request;
    SHOW(MPI_Barrier(comm));
    SHOW(MPI_Send(&word, 1, MPI_INT, 0, 0, comm));
    SHOW(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    SHOW(MPI_Ibarrier(comm, &request));
    SHOW(MPI_Win_fence(0, window));
    SHOW(MPI_Win_lock_all(0, window));
}

int main(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    MPI_Errhandler handler;
    MPI_OK(MPI_Comm_create_errhandler(count, &handler));
    MPI_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
    MPI_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
    use(MPI_COMM_NULL, MPI_WIN_NULL);
    // Where handles are numbers, the compiler lets one of another kind pass.
    if (sizeof(MPI_Comm) == sizeof(int)) use((MPI_Comm)MPI_INT, (MPI_Win)MPI_COMM_WORLD), use(0, 0);
    SHOW(MPI_Send(NULL, 1, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    SHOW(MPI_Bcast(NULL, 0, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD));
    MPI_File file = open_together(MPI_COMM_WORLD, "out.dat");
    write_own_part(file, 1);
    MPI_OK(MPI_File_close(&file));
    return MPI_Finalize();
}

// Each wait and test meets a truncated receive with its statuses ignored, after a receive from any
// source. Error classes, calls of the error handler and freed requests must be as they are untraced.
// mpi: 2
// expect: out.dat mpiio bytes_written=128
#include "case.h"

static int handled;

static void count(MPI_Comm *comm, int *code, ...) { handled += comm && code; }

static int complete(int way, MPI_Request *list) {
    int code, done = 0, index, indices[2];
    do switch (way) {
        case 0: return MPI_Wait(list, MPI_STATUS_IGNORE);
        case 1: return MPI_Waitany(1, list, &index, MPI_STATUS_IGNORE);
        case 2: return MPI_Waitsome(1, list, &done, indices, MPI_STATUSES_IGNORE);
        case 3: return MPI_Waitall(2, list, MPI_STATUSES_IGNORE);
        case 4: code = MPI_Test(list, &done, MPI_STATUS_IGNORE); break;
        case 5: code = MPI_Testany(1, list, &index, &done, MPI_STATUS_IGNORE); break;
        case 6: code = MPI_Testsome(1, list, &done, indices, MPI_STATUSES_IGNORE); break;
        default: code = MPI_Testall(2, list, &done, MPI_STATUSES_IGNORE);
    } while (code == MPI_SUCCESS && !done);
    return code;
}

int main(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    MPI_Errhandler handler;
    MPI_OK(MPI_Comm_create_errhandler(count, &handler));
    MPI_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
    MPI_File file = open_together(MPI_COMM_WORLD, "out.dat");
    write_own_part(file, 1);
    int values[4] = {0}, class;
    char data[BLOCK];
    // Plain and then persistent requests, each alone and then beside a file's.
    for (int turn = 0; turn < 32; turn++) {
        int way = turn % 8, with_file = turn & 8, persistent = turn & 16;
        MPI_Request list[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        if (world_rank()) {
            MPI_OK(MPI_Barrier(MPI_COMM_WORLD));
            MPI_OK(MPI_Send(values, 4, MPI_INT, 0, turn, MPI_COMM_WORLD));
            MPI_OK(MPI_Barrier(MPI_COMM_WORLD));
            continue;
        }
        MPI_OK((persistent ? MPI_Recv_init : MPI_Irecv)(values, 1, MPI_INT, MPI_ANY_SOURCE, turn, MPI_COMM_WORLD, list));
        if (persistent) MPI_OK(MPI_Start(list));
        MPI_OK(MPI_Barrier(MPI_COMM_WORLD));
        MPI_OK(MPI_Barrier(MPI_COMM_WORLD));
        if (with_file) MPI_OK(MPI_File_iread_at(file, 0, data, BLOCK, MPI_BYTE, list + 1));
        handled = 0;
        MPI_Error_class(complete(way, list), &class);
        // MPICH 5 calls the handler at each MPI_Testall until the read is over, however many those are.
        if (way == 7 && with_file) handled = 0;
        printf("%d: class %d, handled %d, freed %d\n", turn, class, handled, list[0] == MPI_REQUEST_NULL);
        MPI_OK(MPI_Wait(list + 1, MPI_STATUS_IGNORE));
    }
    MPI_OK(MPI_File_close(&file));
    return MPI_Finalize();
}

/* An MPI with two slow components, each of which a setting turns off.
 *
 *   mpicc -O2 -shared -fPIC slowmpi.c -o slowmpi.so
 *   LD_PRELOAD="libiotrace.so slowmpi.so" ...     (after the tracer, so it sees the delay)
 *
 * MPI_Win_fence takes 10 ms longer on every rank, unless OMPI_MCA_coll is ^hcoll.
 * The first MPI_File_write_at_all spends 1 s connecting; with OMPI_MCA_mpi_preconnect_all
 * set to 1 it does not.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is_set(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && !strcmp(found, value);
}

int PMPI_Win_fence(int assertion, MPI_Win window) {
    /* Before the real fence, which then lets all ranks leave together. */
    if (!is_set("OMPI_MCA_coll", "^hcoll")) usleep(10000);
    return REAL(PMPI_Win_fence)(assertion, window);
}

int PMPI_File_write_at_all(MPI_File file, MPI_Offset at, const void *data, int count,
                           MPI_Datatype type, MPI_Status *status) {
    static int calls;
    if (!calls++ && !is_set("OMPI_MCA_mpi_preconnect_all", "1")) sleep(1);
    return REAL(PMPI_File_write_at_all)(file, at, data, count, type, status);
}

#pragma weak MPI_Win_fence = PMPI_Win_fence
#pragma weak MPI_File_write_at_all = PMPI_File_write_at_all

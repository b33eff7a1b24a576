// Has another PMPI tool in the executable, so the tracer sees only the calls' PMPI_ names.
// mpi: 2
// expect: out.dat mpiio opens=2 writes=20 bytes_written=1280
#include "case.h"
#include "pmpi_tool.h"

int main(int argc, char **argv) { return write_with_tool(argc, argv); }

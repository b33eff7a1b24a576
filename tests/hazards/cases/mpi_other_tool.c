// Is linked with another PMPI tool, which comes after the tracer and must still see every call.
// mpi: 2
// library: yes
// expect: out.dat mpiio opens=2 writes=20 bytes_written=1280
#include "case.h"
#define TOOL_IS_LINKED
#include "pmpi_tool.h"

#ifndef LIBRARY
int main(int argc, char **argv) { return write_with_tool(argc, argv); }
#endif

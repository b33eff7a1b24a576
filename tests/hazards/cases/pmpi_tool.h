// A PMPI tool that counts writes, and a program that makes ten on each rank.
#pragma once

int write_with_tool(int argc, char **argv);

#if defined(LIBRARY) || !defined(TOOL_IS_LINKED)
static int seen;

int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }

int MPI_File_write_at(MPI_File file, MPI_Offset at, const void *data, int count, MPI_Datatype type,
                      MPI_Status *status) {
    seen++;
    return PMPI_File_write_at(file, at, data, count, type, status);
}

int write_with_tool(int argc, char **argv) {
    MPI_OK(MPI_Init(&argc, &argv));
    MPI_File file = open_together(MPI_COMM_WORLD, "out.dat");
    write_own_part(file, 10);
    CHECK(seen == 10);
    MPI_OK(MPI_File_close(&file));
    return MPI_Finalize();
}
#endif

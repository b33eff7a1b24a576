// Helpers shared by the C cases. Include this first.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                  \
    do {                                                                  \
        if (!(condition)) {                                               \
            fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition); \
            _exit(99);                                                    \
        }                                                                 \
    } while (0)

#define MPI_OK(call) CHECK((call) == MPI_SUCCESS)

enum { BLOCK = 64 };
static const char block[BLOCK + 1] =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.\n";

// One open call: create the file if need be and append to it.
static inline int open_append(const char *name) {
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0644);
    CHECK(fd >= 0);
    return fd;
}

// Exactly `count` write calls of 64 bytes each.
static inline void write_blocks(int fd, int count) {
    while (count-- > 0) CHECK(write(fd, block, BLOCK) == BLOCK);
}

// Wait for a child that must end with the given exit code.
static inline void wait_for(pid_t child, int code) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}

// Run `count` threads at once and join them. A stack size of 0 is the default.
static inline void run_threads(int count, size_t stack, void *(*worker)(void *)) {
    pthread_t threads[count];
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(stack == 0 || pthread_attr_setstacksize(&attributes, stack) == 0);
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], &attributes, worker, NULL) == 0);
    for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

#ifdef WITH_MPI
#include <mpi.h>

static inline int world_rank(void) {
    int rank;
    MPI_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    return rank;
}

static inline MPI_File open_together(MPI_Comm comm, const char *name) {
    MPI_File file;
    MPI_OK(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    return file;
}

// Exactly `count` independent writes of 64 bytes each, into this rank's own part of the file.
static inline void write_own_part(MPI_File file, int count) {
    for (int i = 0; i < count; i++) {
        MPI_Offset at = (MPI_Offset)(world_rank() * count + i) * BLOCK;
        MPI_OK(MPI_File_write_at(file, at, block, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    }
}
#endif
